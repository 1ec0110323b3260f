package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

// rowKey is what is timed. Its variant tells apart two uses of one command or route.
type rowKey struct{ kind, name, variant string }

// row holds the costs of the first step that used its key.
type row struct {
	step  *step
	costs []cost
}

func (t *trial) note(kind, name string, s *step, c cost) {
	key := rowKey{kind, name, s.marks["as"]}
	if s.is("untimed") {
		return
	}
	if t.rows[key] == nil {
		t.rows[key], t.order = &row{step: s}, append(t.order, key)
	}
	if r := t.rows[key]; r.step == s {
		r.costs = append(r.costs, c)
	}
}

// least returns the least of each cost, since noise only adds.
func (r *row) least() (c cost) {
	if r == nil {
		return c
	}
	c = r.costs[0]
	for _, next := range r.costs[1:] {
		c = cost{min(c.wall, next.wall), min(c.cpu, next.cpu), min(c.read, next.read), min(c.peak, next.peak)}
	}
	return c
}

// grew compares a decade with a year. Both fill a page, which a new Memory does not.
func grew(year, decade cost) bool {
	return decade.cpu > year.cpu*3/2+5*time.Millisecond || decade.read > year.read*3/2+128<<10
}

// slight reports whether growth is no more than ten times the agents and tools account for. A
// process reads every agent's rules and every tool's definition once, and a grant rewrites the rules.
func slight(year, decade cost) bool {
	return decade.cpu < year.cpu+30*time.Millisecond && decade.read < year.read+1536<<10
}

// compare prints each row, by kind and then the costliest first. It returns an
// error for each that grows with no reason given, or faster than the Memory does.
func compare(w io.Writer, all [3]*trial) (err error) {
	decade := all[2]
	keys := slices.SortedStableFunc(slices.Values(decade.order), func(a, b rowKey) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(decade.rows[b].least().cpu, decade.rows[a].least().cpu))
	})
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "Kind\tWhat\tms: new\tyear\tdecade\tCPU ms: new\tyear\tdecade\tKiB read: new\tyear\tdecade\tPeak MiB: year\tdecade\tGrows with")
	for _, key := range keys {
		name, c := key.name, [3]cost{all[0].rows[key].least(), all[1].rows[key].least(), decade.rows[key].least()}
		if key.variant != "" {
			name += ", " + key.variant
		}
		var why string
		if grew(c[1], c[2]) {
			switch why = decade.rows[key].step.marks["grows"]; {
			case why == "" && slight(c[1], c[2]):
				why = "(slightly)"
			case why == "":
				why, err = "NO REASON", errors.Join(err, fmt.Errorf("%s (%s) grows with the Memory", name, key.kind))
			case c[2].cpu > 20*(c[1].cpu+5*time.Millisecond):
				why, err = why+"; NOT LINEAR", errors.Join(err, fmt.Errorf("%s (%s) grows faster than the Memory", name, key.kind))
			}
		}
		fmt.Fprintf(out, "%s\t%s\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%d\t%d\t%d\t%d\t%d\t%s\n", key.kind, name,
			milliseconds(c[0].wall), milliseconds(c[1].wall), milliseconds(c[2].wall), milliseconds(c[0].cpu), milliseconds(c[1].cpu), milliseconds(c[2].cpu),
			c[0].read>>10, c[1].read>>10, c[2].read>>10, c[1].peak>>20, c[2].peak>>20, why)
	}
	return errors.Join(out.Flush(), err)
}
