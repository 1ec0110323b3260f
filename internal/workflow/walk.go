package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/expression"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// frame is one pass through a block: a workflow, a case of a branch or an item of a loop.
type frame struct {
	block  *block
	parent *frame
	// prefix starts the keys of its steps in the log, as in "invoices/3/".
	prefix       string
	inputs, item any
	index        int

	// steps is how far each in the block's order has come.
	steps []*progress
	// inner holds the frames of its steps that have blocks.
	inner map[*step]*inner
	// stop, once set, is how it ends; finishes says that its whole workflow does.
	stop     *ending
	finishes bool
	// workers counts those in it and in its inner frames.
	workers int
}

// inner is how far a step has come through its frames.
type inner struct {
	// count frames are made in all, by open, at most atOnce at a time.
	count, made, atOnce int
	open                func(i int) *frame
	active              []*frame
	outputs             []jsontext.Value
	// stopped is the first that failed or finished the workflow.
	stopped *frame
}

// enter returns the frame of a workflow.
func (r *run) enter(name string, input jsontext.Value, parent *frame, prefix string) (*frame, error) {
	input, err := r.workflows.inputs(name, input)
	if err != nil {
		return nil, err
	}
	inputs, err := expression.Decode(input)
	return &frame{block: r.workflows[name].block, parent: parent, prefix: prefix, inputs: inputs}, err
}

// progressOf returns how far a step has come that the frame can see.
func (r *run) progressOf(f *frame, s *step) *progress {
	for f.block != s.block {
		f = f.parent
	}
	return r.step(f.prefix + s.name)
}

// walk moves each step of a frame that can move. It returns how the frame ended, or nil.
func (r *run) walk(f *frame) *ending {
	for _, s := range f.block.order[len(f.steps):] {
		f.steps = append(f.steps, r.step(f.prefix+s.name))
	}
	for i, s := range f.block.order { // so that no step starts after one further down has failed
		f.heed(s, f.steps[i])
	}
	all := true
	for i, s := range f.block.order {
		p := f.steps[i]
		if p.ended() {
			continue
		}
		if r.broken = cmp.Or(r.broken, context.Cause(r.ctx)); r.broken != nil {
			return nil
		}
		if f.stop != nil {
			break
		}
		if !p.busy && p.Status != Cancelled && !slices.ContainsFunc(s.after, func(other *step) bool { return !r.progressOf(f, other).ended() }) {
			r.move(f, s, p)
		}
		all = all && p.ended()
		f.heed(s, p)
	}
	if f.stop == nil && (len(r.order) > maxTaskSteps || r.log.Size() > maxLog) {
		f.stop = &ending{Status: Failed, Error: fmt.Sprintf("the task is over the limit of %d steps or %d MiB", maxTaskSteps, maxLog>>20)}
	}
	switch r.broken = cmp.Or(r.broken, context.Cause(r.ctx)); {
	case f.workers > 0 || r.broken != nil:
		return nil
	case f.stop != nil:
		if r.abandon(f.prefix) {
			return f.stop
		}
	case all:
		return &ending{Status: Done, Result: r.step(f.prefix + f.block.written[len(f.block.written)-1].name).Output}
	}
	return nil
}

// move takes a step whose turn has come as far as it goes without waiting.
func (r *run) move(f *frame, s *step, p *progress) {
	if p.Status == "" {
		l := r.first(f, s)
		l.Step = p.Step
		if r.note(l); p.Status != started {
			return
		}
		p.untried = true
	}
	switch s.kind {
	case waitStep:
		r.waitForTime(p)
	case eventStep:
		r.waitForEvent(f, s, p)
	case branchStep, eachStep, runStep:
		r.descend(f, s, p)
	default:
		r.dispatch(f, s, p)
	}
}

// first returns a step's first line. All that the step takes from formulas is
// fixed there, so that it goes on with the same input whenever it is resumed.
func (r *run) first(f *frame, s *step) line {
	variables := r.variables(f, s)
	wanted, err := holds(s.when, variables)
	if s.when == nil {
		wanted = !slices.ContainsFunc(s.needs, func(other *step) bool { return r.progressOf(f, other).Status == skipped })
	}
	if err != nil && r.Rehearsal != nil { // it may hang on the answer to a call that was not made
		wanted, err = s.kind != failStep && s.kind != finishStep, nil
	}
	if err == nil && !wanted {
		return line{Status: skipped}
	}
	var input jsontext.Value
	if err == nil {
		input, err = r.inputOf(s, variables)
	}
	switch {
	case r.Rehearsal != nil && (err != nil || slices.Contains([]string{waitStep, eventStep, questionStep}, s.kind)):
		return r.pretend(s, err)
	case err != nil:
		return failed(err)
	case s.kind == valueStep || s.kind == finishStep:
		return line{Status: Done, Output: input, Finishes: s.kind == finishStep}
	case s.kind == failStep:
		return failed(errors.New(tool.Text(input)))
	}
	return line{Status: started, Input: input}
}

func failed(err error) line { return line{Status: Failed, Error: plain.Brief(err.Error(), 2000)} }

func (r *run) variables(f *frame, s *step) map[string]any {
	steps := make(map[string]any, len(s.reads))
	for _, other := range s.reads {
		steps[other.name] = r.progressOf(f, other).asValue()
	}
	return map[string]any{"inputs": f.inputs, "steps": steps, "trigger": r.trigger, "item": f.item, "index": f.index, "now": r.Clock.Now()}
}

// holds tests a condition. One that is absent holds.
func holds(condition any, variables map[string]any) (bool, error) {
	if condition == nil {
		return true, nil
	}
	value, err := fill(condition, variables)
	held, isBool := value.(bool)
	if err == nil && !isBool {
		err = fmt.Errorf("%s gives neither true nor false", condition.(*template).formulas[0].source)
	}
	return held, err
}

func (r *run) inputOf(s *step, variables map[string]any) (jsontext.Value, error) {
	value, err := s.fillArguments(s.input, variables)
	if err != nil {
		return nil, err
	}
	switch s.kind {
	case branchStep: // the number of the case, or null
		for i, c := range s.cases {
			if held, err := holds(c.when, variables); held || err != nil {
				return jsontext.Value(strconv.Itoa(i)), err
			}
		}
	case eachStep:
		if _, isList := value.([]any); !isList {
			return nil, errors.New("each needs a list")
		}
	case waitStep:
		value, err = parseWait(fmt.Sprint(value), r.Clock.Now())
	case eventStep: // when it gives up, or null
		if s.timeout > 0 {
			value = r.Clock.Now().Add(s.timeout)
		}
	}
	raw, unfit := encode(value)
	if err = cmp.Or(err, unfit); err == nil && (raw.Kind() == '{' || raw.Kind() == '[') {
		err = tool.CheckNesting(raw)
	}
	return raw, err
}
