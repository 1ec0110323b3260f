package workflow

import (
	"slices"
	"strings"
)

// link finds what each step waits for, and puts each block in an order in which it can run.
func (d *definition) link() {
	for _, s := range d.all {
		for _, m := range s.mentions {
			d.resolve(s, m)
		}
	}
	for _, s := range d.all {
		if s == s.block.written[0] {
			s.block.sort()
		}
	}
}

func (d *definition) resolve(s *step, m mention) {
	switch variable := m.path[0]; {
	case variable == "steps" && len(m.path) == 1:
		m.node.Failf("name the step, as in steps.NAME.output")
	case variable == "steps" && len(m.path) > 2 && !slices.Contains([]string{"output", "status", "error"}, m.path[2]):
		m.node.Failf("a step has output, status and error; write steps.%s.output.%s", m.path[1], m.path[2])
	case variable == "steps":
		s.depend(m)
	case variable == "inputs" && len(m.path) > 1:
		if err := d.inputs.declares(m.path[1]); err != nil {
			m.node.Failf("%v", err)
		}
	case (variable == "item" || variable == "index") && !s.inLoop():
		m.node.Failf("%s is there only for the steps of an each", variable)
	case variable == "event" && m.extra != variable:
		m.node.Failf("event is there only in a match; the one that started the run is trigger")
	case variable == "result" && m.extra != variable:
		m.node.Failf("result is there only in a check's conditions; a step's is steps.NAME.output")
	}
}

func (s *step) inLoop() bool {
	within := s.block.within
	return within != nil && (within.kind == eachStep || within.inLoop())
}

// depend makes a step wait for one that it mentions. If that is in a block
// further out, it is the step that holds this one there which waits.
func (s *step) depend(m mention) {
	for waiter := s; waiter != nil; waiter = waiter.block.within {
		if other := waiter.block.named[m.path[1]]; other != nil {
			s.reads, waiter.after = append(s.reads, other), append(waiter.after, other)
			if m.explicit || s.kind != finishStep { // a finish may well report on a step that was skipped
				s.needs = append(s.needs, other)
			}
			return
		}
	}
	m.node.Failf("there is no step named %q that %s can see", m.path[1], s.name)
}

// sort also makes each finish and fail a barrier: whether the run ends there must not be a race.
func (b *block) sort() {
	barrier := -1
	for i, s := range b.written {
		if s.kind == finishStep || s.kind == failStep {
			s.after, barrier = append(s.after, b.written[max(barrier, 0):i]...), i
		} else if barrier >= 0 {
			s.after = append(s.after, b.written[barrier])
		}
	}
	placed := map[*step]bool{}
	var place func(s *step, waiting []string)
	place = func(s *step, waiting []string) {
		if done, seen := placed[s]; seen && !done {
			s.node.Failf("steps wait for each other in a circle: %s", strings.Join(append(waiting[slices.Index(waiting, s.name):], s.name), ", then "))
		} else if !seen {
			placed[s] = false
			for _, other := range s.after {
				place(other, append(waiting, s.name))
			}
			placed[s], b.order = true, append(b.order, s)
		}
	}
	for _, s := range b.written {
		place(s, nil)
	}
}
