package memory

import "slices"

// OwnerOrigin is the origin of the owner's own files. Every other origin, such
// as "company:shop.example", is outside.
const OwnerOrigin = "owner:files"

// Origins is the sorted set of sources that a piece of work has read.
type Origins []string

// With returns the union of o and more. It does not change o.
func (o Origins) With(more ...string) Origins {
	if len(more) == 0 {
		return o
	}
	all := slices.Concat(o, more)
	slices.Sort(all)
	return slices.Compact(all)
}

// Outside reports whether any origin is not the owner's.
func (o Origins) Outside() bool {
	return slices.ContainsFunc(o, func(origin string) bool { return origin != OwnerOrigin })
}
