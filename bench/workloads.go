package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// medianTime runs a step n times. What the step returns is called off the clock.
func medianTime(n int, step func() (after func(), err error)) (float64, error) {
	var samples []float64
	for range n {
		started := time.Now()
		after, err := step()
		samples = append(samples, milliseconds(time.Since(started)))
		if err != nil {
			return 0, err
		}
		if after != nil {
			after()
		}
	}
	return median(samples), nil
}

// starts is how many processes one round times.
func (s *subject) starts() int {
	if s.slow {
		return 3
	}
	return 9
}

func startToReady(s *subject) (float64, error) { return medianTime(s.starts(), s.start) }

func oneShot(s *subject) (float64, error) {
	return medianTime(s.starts(), func() (func(), error) {
		out, err := s.command(s.askArgs).CombinedOutput()
		if err != nil || !bytes.Contains(out, []byte(answer)) {
			return nil, fmt.Errorf("the turn failed (%w): %s", err, out)
		}
		return nil, nil
	})
}

func idleMemory(field string) func(*subject) (float64, error) {
	return func(s *subject) (kibibytes float64, err error) {
		stop, err := s.start()
		if err != nil {
			return 0, err
		}
		defer stop()
		time.Sleep(500 * time.Millisecond)
		for family := []int{s.pid}; len(family) > 0; family = append(family[1:], childrenOf(family[0])...) {
			kibibytes += float64(procValue(family[0], "status", field))
		}
		if kibibytes == 0 {
			err = errors.New("/proc does not give " + field)
		}
		return kibibytes / 1024, err
	}
}

func childrenOf(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid)) // only a bad pattern fails
	for _, list := range lists {
		text, _ := os.ReadFile(list) // its thread may have ended
		for field := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// appendAndSync is what this disk takes to keep one line.
func appendAndSync(dir string, times int) (float64, error) {
	f, err := os.Create(filepath.Join(dir, "appended"))
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return medianTime(times, func() (func(), error) {
		_, err := f.WriteString(note + "\n")
		return nil, errors.Join(err, f.Sync())
	})
}

// cpu returns the user and system time that a process has used.
func cpu(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	var user, system int64 // in hundredths of a second
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')'):]))
	_, err = fmt.Sscan(fields[12]+" "+fields[13], &user, &system)
	return time.Duration(user+system) * 10 * time.Millisecond, err
}

// converse takes n turns, and opens a new conversation after every four.
func converse(s *subject, prompt string, n int) (err error) {
	conversationID := ""
	for i := 0; i < n && err == nil; i++ {
		if i%4 == 0 {
			conversationID = ""
		}
		conversationID, err = s.turn(conversationID, prompt)
	}
	return err
}

func cpuPerTurn(prompt string, turns int) func(*subject) (float64, error) {
	return func(s *subject) (float64, error) {
		if _, err := s.turn("", writePrompt); err != nil {
			return 0, err
		}
		before, err := cpu(s.pid)
		if err == nil {
			err = converse(s, prompt, turns)
		}
		if err != nil {
			return 0, err
		}
		after, err := cpu(s.pid)
		return milliseconds(after-before) / float64(turns), err
	}
}

func throughput(turns int) func(*subject) (float64, error) {
	const clients = 16
	each := max(turns/clients, 1)
	return func(s *subject) (float64, error) {
		var group errgroup.Group
		started := time.Now()
		for range clients {
			group.Go(func() error { return converse(s, plainPrompt, each) })
		}
		err := group.Wait()
		return float64(clients*each) / time.Since(started).Seconds(), err
	}
}

func longConversation(s *subject) (float64, error) {
	conversationID := ""
	turn := func() (_ func(), err error) {
		conversationID, err = s.turn(conversationID, plainPrompt)
		return nil, err
	}
	if _, err := medianTime(500, turn); err != nil { // two messages each
		return 0, err
	}
	return medianTime(25, turn)
}
