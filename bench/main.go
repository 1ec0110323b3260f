// Command bench times satchel, beside any peer that it is pointed at, against a
// model server on loopback that answers at once. docs/performance.md gives the
// method and the figures. It reads /proc, and so needs Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
)

type options struct {
	satchel, only            string
	picoclaw, openclaw, oats string
	paa, paaToken            string
	paaPID                   int
	modelAddress             string
	notes                    string
	rounds, turns            int
	chromium, recall         string
	decade, parts            string
}

// groups are the workloads that have targets. Each gets a new Memory.
const groups = "process,turns,requests,instances,signatures,search"

func main() {
	var o options
	flag.StringVar(&o.satchel, "satchel", "", "the satchel `executable` (default: build this checkout)")
	flag.StringVar(&o.only, "only", groups, "the `groups` of workloads to run")
	flag.StringVar(&o.picoclaw, "picoclaw", "", "PicoClaw's `executable`")
	flag.StringVar(&o.openclaw, "openclaw", "", "OpenClaw's `executable`; its version of node must be on PATH")
	flag.StringVar(&o.oats, "oats", "", "OATS's `executable`; it needs node")
	flag.StringVar(&o.paa, "paa", "", "the `URL` of a running PAA reference server whose model is at -model-listen")
	flag.StringVar(&o.paaToken, "paa-token", "", "that server's bearer `token`")
	flag.IntVar(&o.paaPID, "paa-pid", 0, "that server's process `ID`")
	flag.StringVar(&o.modelAddress, "model-listen", "127.0.0.1:0", "the `address` of the benchmark's model server")
	flag.IntVar(&o.rounds, "rounds", 5, "how often to take each figure; the median counts")
	flag.IntVar(&o.turns, "turns", 800, "turns in each round of a turn workload")
	flag.StringVar(&o.notes, "notes", "100000", "the `sizes` at which to search, such as 10000,100000")
	flag.StringVar(&o.chromium, "opening", "", "measure only the opening of a long conversation, with this Chromium `executable`")
	flag.StringVar(&o.recall, "recall", "", "measure only recall, on the question sets that these comma-separated `patterns` match")
	flag.StringVar(&o.decade, "decade", "", "measure only how each command, route, page and MCP call grows, on Memories that are kept in this `folder`")
	flag.StringVar(&o.parts, "decade-parts", "", "with -decade, run only the parts of bench/decade/ whose names match this `regexp`")
	flag.Parse()
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

// bench is one group's run.
type bench struct {
	options
	dir   string
	model *model
	ours  *subject
}

func run(o options) error {
	root, err := os.MkdirTemp("", "satchel-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	model, err := startModel(o.modelAddress)
	if err != nil {
		return err
	}
	if o.satchel, err = ourExecutable(root, o.satchel); err != nil {
		return err
	}
	chosen, err := o.chosen()
	for _, measure := range chosen {
		b := &bench{options: o, model: model}
		if b.dir, err = os.MkdirTemp(root, ""); err == nil {
			b.ours, err = newSatchel(b.dir, o.satchel, model.url)
		}
		if err == nil {
			err = measure(b)
		}
		if err != nil {
			break
		}
	}
	return err
}

func (o options) chosen() (chosen []func(*bench) error, err error) {
	switch {
	case o.decade != "":
		return append(chosen, func(b *bench) error { return timeDecade(o, o.satchel, b.model) }), nil
	case o.chromium != "":
		return append(chosen, func(b *bench) error { return timeOpening(o, b.dir, b.ours) }), nil
	case o.recall != "":
		return append(chosen, (*bench).search), nil
	}
	all := []func(*bench) error{(*bench).process, (*bench).takeTurns, (*bench).requests, (*bench).instances, (*bench).signatures, (*bench).search}
	for name := range strings.SplitSeq(o.only, ",") {
		at := slices.Index(strings.Split(groups, ","), name)
		if at < 0 {
			return nil, fmt.Errorf("-only takes some of %s, and not %q", groups, name)
		}
		chosen = append(chosen, all[at])
	}
	return chosen, nil
}
