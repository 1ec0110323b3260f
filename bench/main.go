// Command bench times satchel's turn workloads, beside any peer that it is
// pointed at, against a model server on loopback that answers at once.
// docs/performance.md gives the method and the figures. It reads /proc, and so
// needs Linux.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"text/tabwriter"
)

type options struct {
	satchel, picoclaw string
	oats, chromium    string
	paa, paaToken     string
	paaPID            int
	modelAddress      string
	notes, recall     string
	decade, parts     string
	rounds, turns     int
}

func main() {
	var o options
	flag.StringVar(&o.satchel, "satchel", "", "the satchel `executable` (default: build this checkout)")
	flag.StringVar(&o.picoclaw, "picoclaw", "", "PicoClaw's `executable`")
	flag.StringVar(&o.oats, "oats", "", "measure only instances, beside OATS's `executable`; it needs git, tmux and node")
	flag.StringVar(&o.chromium, "opening", "", "measure only the opening of a long conversation, with this Chromium `executable`")
	flag.StringVar(&o.paa, "paa", "", "the `URL` of a running PAA reference server whose model is at -model-listen")
	flag.StringVar(&o.paaToken, "paa-token", "", "that server's bearer `token`")
	flag.IntVar(&o.paaPID, "paa-pid", 0, "that server's process `ID`")
	flag.StringVar(&o.modelAddress, "model-listen", "127.0.0.1:0", "the `address` of the benchmark's model server")
	flag.IntVar(&o.rounds, "rounds", 5, "how often to take each figure; the median counts")
	flag.IntVar(&o.turns, "turns", 800, "turns in each round of a turn workload")
	flag.StringVar(&o.notes, "notes", "", "measure only search, at these `sizes`, such as 10000,100000")
	flag.StringVar(&o.recall, "recall", "", "measure only recall, on the question sets that these comma-separated `patterns` match")
	flag.StringVar(&o.decade, "decade", "", "measure only how each command, route, page and MCP call grows, on Memories that are kept in this `folder`")
	flag.StringVar(&o.parts, "decade-parts", "", "with -decade, run only the parts of bench/decade/ whose names match this `regexp`")
	flag.Parse()
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

// workload is one row of the report.
type workload struct {
	name, unit string
	// target is the ratio to the peer that satchel aims for; it is a floor if above one.
	target  float64
	measure func(*subject) (float64, error)
}

func run(o options) error {
	dir, err := os.MkdirTemp("", "satchel-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	model, err := startModel(o.modelAddress)
	if err != nil {
		return err
	}
	ours, err := newSatchel(dir, o.satchel, model.url)
	if err != nil {
		return err
	}
	if o.notes+o.recall != "" {
		return searching(o, dir, ours)
	}
	if o.decade != "" {
		return timeDecade(o, ours.executable, model)
	}
	if o.chromium != "" {
		return timeOpening(o, dir, ours)
	}
	if o.oats != "" {
		return timeInstances(o, dir, ours)
	}
	var pico, paa *subject
	if o.picoclaw != "" {
		if pico, err = newPicoClaw(dir, o.picoclaw, model.url); err != nil {
			return err
		}
	}
	if o.paa != "" {
		paa = newPAA(o.paa, o.paaToken, o.paaPID)
	}

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer func() { _ = out.Flush() }()
	fmt.Fprintln(out, "Workload\tsatchel\tPeer\tRatio\tTarget")
	err = report(out, o.rounds, ours, pico,
		workload{"Start to ready", "ms", 0.5, startToReady},
		workload{"One-shot CLI turn", "ms", 0.5, oneShot},
		workload{"Idle resident memory", "MiB", 0.75, idleMemory("VmRSS")},
		workload{"Idle private memory", "MiB", 1, idleMemory("RssAnon")},
	)
	if err != nil {
		return err
	}
	stop, err := ours.start()
	if err != nil {
		return err
	}
	defer stop()
	if _, err := ours.turn("", plainPrompt); err != nil {
		return err
	}
	size := model.lastSize.Load()
	err = report(out, o.rounds, ours, paa,
		workload{"CPU for a plain turn", "ms", 0.25, cpuPerTurn(plainPrompt, o.turns)},
		workload{"CPU for a turn with one file read", "ms", 0.25, cpuPerTurn(readPrompt, o.turns)},
		workload{"Turns a second, 16 clients", "/s", 5, throughput(2 * o.turns)},
		workload{"A turn after 1,000 messages", "ms", 0.25, longConversation},
	)
	fmt.Fprintf(out, "Request to the model for \"hi\"\t%d bytes\t\t\t4500 bytes\n", size)
	return err
}

// report measures satchel and the peer in turn, so that both meet the same noise.
func report(out *tabwriter.Writer, rounds int, ours, peer *subject, workloads ...workload) error {
	subjects := []*subject{ours}
	if peer != nil {
		subjects = append(subjects, peer)
	}
	for _, w := range workloads {
		fmt.Fprintln(os.Stderr, w.name+"...")
		samples := make([][]float64, len(subjects))
		for range rounds {
			for i, s := range subjects {
				value, err := w.measure(s)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", w.name, s.name, err)
				}
				samples[i] = append(samples[i], value)
			}
		}
		fmt.Fprintf(out, "%s\t%.2f %s\t", w.name, median(samples[0]), w.unit)
		if peer == nil {
			fmt.Fprintln(out, "\t\t")
			continue
		}
		ratio, verdict := median(samples[0])/median(samples[1]), "not met"
		if w.target > 1 && ratio >= w.target || w.target <= 1 && ratio <= w.target {
			verdict = "met"
		}
		fmt.Fprintf(out, "%.2f %s (%s)\t%.2f\t%g, %s\n", median(samples[1]), w.unit, peer.name, ratio, w.target, verdict)
	}
	return nil
}
