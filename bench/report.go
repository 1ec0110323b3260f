package main

import "fmt"

// workload is one row of the report for each peer.
type workload struct {
	name, unit string
	target     target
	measure    func(*subject) (float64, error)
}

// target is what a ratio or a size should not pass: from below, or if negative from above.
type target float64

func atLeast(floor float64) target { return target(-floor) }

func (t target) judge(value float64) string {
	bound, met := fmt.Sprintf("at most %g", t), value <= float64(t)
	if t < 0 {
		bound, met = fmt.Sprintf("at least %g", -t), value >= float64(-t)
	}
	if met {
		return bound + ", met"
	}
	return bound + ", NOT MET"
}

// printRow prints a workload, satchel's figure, what it is compared with, their ratio and the verdict.
func printRow(name, ours, theirs, ratio, verdict string) {
	fmt.Printf("%-48s %13s  %-28s %6s  %s\n", name, ours, theirs, ratio, verdict)
}

// compared prints two figures and their ratio.
func compared(name, unit string, ours, theirs float64, whose string, t target) {
	verdict := ""
	if t != 0 {
		verdict = t.judge(ours / theirs)
	}
	printRow(name, fmt.Sprintf("%.2f %s", ours, unit), fmt.Sprintf("%.2f %s, %s", theirs, unit, whose), fmt.Sprintf("%.3g", ours/theirs), verdict)
}

// report measures satchel and the peers in turn, so that all meet the same noise.
func (b *bench) report(peers []*subject, workloads ...workload) error {
	subjects := append([]*subject{b.ours}, peers...)
	for _, w := range workloads {
		samples := make([][]float64, len(subjects))
		for round := range b.rounds {
			for i, s := range subjects {
				if s.slow && round > 0 {
					continue
				}
				value, err := w.measure(s)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", w.name, s.name, err)
				}
				samples[i] = append(samples[i], value)
			}
		}
		if len(peers) == 0 {
			printRow(w.name, fmt.Sprintf("%.2f %s", median(samples[0]), w.unit), "", "", "")
		}
		for i, peer := range peers {
			compared(w.name, w.unit, median(samples[0]), median(samples[i+1]), peer.name, w.target)
		}
	}
	return nil
}
