package agent

import (
	"slices"
	"strconv"
	"strings"
)

// The usual library for version ranges compiles its patterns at start-up, which every command would pay for.

// numbers returns the numbers of a version, such as v3.10.2-beta, without what follows them.
func numbers(version string) (parts []int, rest string) {
	version = strings.TrimPrefix(version, "v")
	rest = strings.TrimLeft(version, "0123456789.")
	for part := range strings.SplitSeq(strings.TrimSuffix(version, rest), ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			return nil, version
		}
		parts = append(parts, n)
	}
	return parts, rest
}

// inRange reports whether a version meets every limit of a range, such as ">=3.10 <4", "^2.1" or "~1.4.2".
// A limit is compared in as many numbers as it has, so 3.10 is any 3.10.x.
func inRange(limits, version string) (within, valid bool) {
	have, _ := numbers(version)
	within, operator := have != nil, ""
	for limit := range strings.FieldsSeq(strings.ReplaceAll(limits, ",", " ")) {
		number := strings.TrimLeft(limit, "<>=^~")
		if operator += strings.TrimSuffix(limit, number); number == "" {
			continue
		}
		want, rest := numbers(number)
		if want == nil || rest != "" {
			return false, false
		}
		got := slices.Concat(have, make([]int, len(want)))[:len(want)]
		order := slices.Compare(got, want)
		same := func(n int) bool { n = min(n, len(want)); return slices.Equal(got[:n], want[:n]) }
		holds, known := map[string]bool{
			"": order == 0, "=": order == 0, ">": order > 0, ">=": order >= 0, "<": order < 0, "<=": order <= 0,
			"~": order >= 0 && same(2), "^": order >= 0 && same(1+slices.IndexFunc(append(want, 1), func(n int) bool { return n > 0 })),
		}[operator]
		if !known {
			return false, false
		}
		within, valid, operator = within && holds, true, ""
	}
	return within && valid, valid && operator == ""
}
