package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// age is how long a Memory has been in use. It is used at the same rate at every age.
type age struct {
	name string
	days int
}

// of returns this age's share of what ten years leave.
func (a age) of(decade int) int { return decade * a.days / 3650 }

// way is how a step reaches the Memory.
type way string

const (
	alone  way = "no server"
	served way = "server"
	// relayed sends commands through a relay that times each of their requests. Requests, pages and MCP calls run only in this way.
	relayed way = "relayed"
)

// timeDecade runs the script on a new Memory, and on those of one year and of ten. docs/scale.md gives the method.
func timeDecade(o options, executable string, m *model) error {
	parts, excuses, err := readScript()
	chosen, badPattern := regexp.Compile(o.parts)
	dir, noPath := filepath.Abs(o.decade)
	if err := errors.Join(err, badPattern, noPath); err != nil {
		return err
	}
	parts = slices.DeleteFunc(parts, func(p part) bool { return !chosen.MatchString(p.name) })
	out, err := startOutside(dir, m)
	if err != nil {
		return err
	}
	defer out.close()
	var all [3]*trial
	var failed error
	for i, a := range []age{{"new", 0}, {"year", 365}, {"decade", 3650}} {
		if all[i], err = openTrial(filepath.Join(dir, a.name), executable, a, out); err != nil {
			return fmt.Errorf("the Memory %q: %w", a.name, err)
		}
		log.Printf("timing the Memory %q", a.name)
		if err := all[i].runAll(parts, o.rounds, alone, served, relayed); err != nil {
			failed = errors.Join(failed, fmt.Errorf("the Memory %q: %w", a.name, err))
		}
	}
	err = errors.Join(failed, compare(os.Stdout, all))
	if o.parts == "" {
		err = errors.Join(err, all[0].covers(excuses, alone, served, relayed))
	}
	return err
}

// runAll goes on past a step that fails, so that later ones still undo what earlier ones did.
func (t *trial) runAll(parts []part, rounds int, ways ...way) (err error) {
	if err := os.Remove(t.readyFile()); err != nil { // a run that is killed leaves a Memory that must be made again
		return err
	}
	for _, t.way = range ways {
		stop := func() {}
		if t.way != alone {
			var failed error
			if stop, failed = t.serve(); failed != nil {
				return errors.Join(err, failed)
			}
		}
		for _, p := range parts {
			for round := range rounds {
				if !p.slow || round == 0 && t.way != served { // the relayed run of a slow part stands for both
					err = errors.Join(err, t.runPart(p))
				}
			}
		}
		stop()
	}
	return cmp.Or(os.WriteFile(t.readyFile(), []byte(recipe), 0o600), err)
}
