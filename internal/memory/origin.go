package memory

import (
	"slices"
	"strings"
)

// The owner's own origins. Every other, such as "company:shop.example", is outside.
const (
	OwnerOrigin = "owner:files"
	// ProfileOrigin is that of the one file that the owner writes to be told to others.
	ProfileOrigin = "owner:profile"
	// MessagesOrigin is what the owner has said. All work holds it, so it is never recorded.
	MessagesOrigin = "owner:messages"
)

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
	return slices.ContainsFunc(o, func(origin string) bool { return !strings.HasPrefix(origin, "owner:") })
}
