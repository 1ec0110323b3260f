package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// process times what a process costs before and around its turns.
func (b *bench) process() error {
	var peers []*subject
	for _, peer := range []struct {
		executable string
		new        func(dir, executable, modelURL string) (*subject, error)
	}{{b.picoclaw, newPicoClaw}, {b.openclaw, newOpenClaw}} {
		if peer.executable == "" {
			continue
		}
		s, err := peer.new(b.dir, peer.executable, b.model.url)
		if err != nil {
			return err
		}
		peers = append(peers, s)
	}
	return b.report(peers,
		workload{"Start to ready", "ms", 0.5, startToReady},
		workload{"One-shot CLI turn", "ms", 0.5, oneShot},
		workload{"Idle resident memory", "MiB", 0.75, idleMemory("VmRSS")},
		workload{"Idle private memory", "MiB", 1, idleMemory("RssAnon")},
	)
}

func (b *bench) takeTurns() error {
	var peers []*subject
	if b.paa != "" {
		peers = append(peers, newPAA(b.paa, b.paaToken, b.paaPID))
	}
	stop, err := b.ours.start()
	if err != nil {
		return err
	}
	defer stop()
	if err := b.report(peers,
		workload{"CPU for a plain turn", "ms", 0.25, cpuPerTurn(plainPrompt, b.turns)},
		workload{"CPU for a turn with one file read", "ms", 0.25, cpuPerTurn(readPrompt, b.turns)},
		workload{"Turns a second, 16 clients", "/s", atLeast(5), throughput(2 * b.turns)},
		workload{"A turn after 1,000 messages", "ms", 0.25, longConversation},
	); err != nil {
		return err
	}
	turn, err := medianTime(b.turns, func() (func(), error) { return nil, converse(b.ours, plainPrompt, 1) })
	sync, failed := appendAndSync(b.dir, b.turns)
	if err = cmp.Or(err, failed); err == nil {
		compared("A conversation's first turn, by the clock", "ms", turn, sync, "append and sync", 0)
	}
	return err
}

// requests weighs what the model is sent for "hi", before and after an API of 500 operations is added.
func (b *bench) requests() error {
	weigh := func(name string, t target) error {
		if _, err := oneShot(b.ours); err != nil {
			return err
		}
		size := b.model.lastSize.Load()
		printRow(name, fmt.Sprint(size, " bytes"), "", "", t.judge(float64(size)))
		return nil
	}
	if err := weigh(`Request to the model for "hi"`, 4500); err != nil {
		return err
	}
	var paths []string
	for n := range 500 {
		paths = append(paths, fmt.Sprintf(`"/things%d/{id}": {"get": {"summary": "Read one thing of kind %[1]d", "responses": {"200": {"description": "It"}},
			"parameters": [{"name": "id", "in": "path", "required": true, "schema": {"type": "string"}}]}}`, n))
	}
	file := filepath.Join(b.dir, "things.json")
	text := fmt.Appendf(nil, `{"openapi": "3.1.0", "info": {"title": "Things", "version": "1"}, "servers": [{"url": %q}], "paths": {%s}}`, b.model.url, strings.Join(paths, ","))
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	if out, err := b.ours.command([]string{"tool", "add", "things", "--openapi", file, "--allow-private", "--yes"}).CombinedOutput(); err != nil || !strings.Contains(string(out), "500") {
		return fmt.Errorf("satchel tool add (%w): %s", err, out)
	}
	return weigh("The same, with 500 tools added", 8000)
}
