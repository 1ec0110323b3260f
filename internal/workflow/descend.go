package workflow

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/expression"
)

// descend walks the frames of a step that has blocks.
func (r *run) descend(f *frame, s *step, p *progress) {
	in := f.inner[s]
	if in == nil {
		var err error
		if in, err = r.unfold(f, s, p); err != nil {
			l := failed(err)
			l.Step = p.Step
			r.note(l)
			return
		}
		if f.inner == nil {
			f.inner = map[*step]*inner{}
		}
		f.inner[s] = in
	}
	for i := 0; in.stopped == nil && r.broken == nil; {
		if i == len(in.active) {
			if in.made == in.count || i == in.atOnce {
				break
			}
			in.active, in.made = append(in.active, in.open(in.made)), in.made+1
		}
		child := in.active[i]
		end := r.walk(child)
		switch {
		case end == nil:
			i++
			continue
		case end.Status == Failed || child.finishes && s.kind != runStep:
			in.stopped = child
		case s.kind == eachStep:
			in.outputs[child.index] = end.Result
		default:
			in.outputs[0] = end.Result
		}
		in.active = slices.Delete(in.active, i, i+1)
	}

	l := line{Step: p.Step, Status: Done}
	switch {
	case r.broken != nil || slices.ContainsFunc(in.active, func(child *frame) bool { return child.workers > 0 }):
		return
	case in.stopped != nil:
		if !r.abandon(p.Step + "/") {
			return
		}
		l.Status, l.Output, l.Error, l.Finishes = in.stopped.stop.Status, in.stopped.stop.Result, in.stopped.stop.Error, in.stopped.finishes
	case len(in.active) > 0:
		return
	case s.kind == eachStep:
		var err error
		if l.Output, err = encode(in.outputs); err != nil {
			l.Status, l.Output, l.Error = Failed, nil, err.Error()
		}
	case in.count > 0:
		l.Output = in.outputs[0]
	}
	r.note(l)
}

func (r *run) unfold(f *frame, s *step, p *progress) (*inner, error) {
	in := &inner{count: 1, atOnce: 1}
	child := frame{parent: f, prefix: p.Step + "/", inputs: f.inputs, item: f.item, index: f.index}
	switch s.kind {
	case runStep:
		entered, err := r.enter(s.target, p.Input, f, child.prefix)
		if err != nil {
			return nil, err
		}
		in.open = func(int) *frame { return entered }
	case branchStep:
		chosen := -1
		if p.Input.Kind() != '0' || json.Unmarshal(p.Input, &chosen) != nil || chosen < 0 || chosen >= len(s.cases) {
			return &inner{}, nil
		}
		child.block = s.cases[chosen].body
		in.open = func(int) *frame { return &child }
	case eachStep:
		value, err := expression.Decode(p.Input)
		if err != nil {
			return nil, err
		}
		items, _ := value.([]any)
		in.count, in.atOnce = len(items), s.atOnce
		in.open = func(i int) *frame {
			return &frame{block: s.body, parent: f, prefix: child.prefix + strconv.Itoa(i) + "/", inputs: f.inputs, item: items[i], index: i}
		}
	}
	in.outputs = make([]jsontext.Value, in.count)
	return in, nil
}
