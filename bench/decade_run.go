package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/pap/shop"
)

// rename gives ${name} a value that no run has used.
func (t *trial) rename() { t.values["name"] = "n" + strconv.FormatInt(time.Now().UnixMicro(), 36) }

// expand replaces each ${name}, and \n.
func (t *trial) expand(text string) string {
	return regexp.MustCompile(`\$\{\w+\}`).ReplaceAllStringFunc(strings.ReplaceAll(text, `\n`, "\n"), func(name string) string { return t.values[name[2:len(name)-1]] })
}

func (t *trial) runPart(p part) (err error) {
	t.rename()
	for _, s := range p.steps {
		if failed := t.runStep(p, s); failed != nil {
			err = errors.Join(err, fmt.Errorf("%s, %s: %s %s: %w", p.name, t.way, s.kind, s.text, failed))
		}
	}
	if t.way == alone && slices.ContainsFunc(p.steps, func(s *step) bool { return s.is("lasting") }) {
		stop, failed := t.serve() // which takes over from the background server
		if err = errors.Join(err, failed); failed == nil {
			stop()
		}
	}
	return err
}

func (t *trial) runStep(p part, s *step) (err error) {
	text := t.expand(s.text)
	first, rest, _ := strings.Cut(text, " ")
	var c cost
	awaitRest(t.pid)
	switch {
	case s.is("alone") && t.way != alone, s.is("served") && t.way == alone:
	case s.kind == "write":
		return errors.Join(os.MkdirAll(filepath.Dir(first), 0o700), os.WriteFile(first, []byte(rest), 0o600))
	case s.kind == "delete":
		return os.RemoveAll(first)
	case s.kind == "shop":
		return t.newShop()
	case s.kind == "$":
		args := words(text)
		c, _, err = t.runCommand(s, args)
		if t.way != relayed {
			t.note(string(t.way), t.commandOf(args), s, c)
		} else if p.slow {
			t.note(string(served), t.commandOf(args), s, c)
		}
	case t.way != relayed:
	case s.kind == "page":
		c = measure(t.pid, func() {
			for _, path := range strings.Fields(rest) {
				err = errors.Join(err, t.runRequest(s, t.subject.url, http.MethodGet, path))
			}
		})
		t.note("page", first, s, c)
	case s.kind == "mcp":
		message := fmt.Sprintf(`"method":"tools/call","params":{"name":%q,"arguments":%s}`, first, rest)
		if !strings.Contains(first, "_") {
			message = fmt.Sprintf(`"method":%q,"params":%s`, first, rest)
		}
		c = measure(t.pid, func() {
			err = t.runRequest(s, t.subject.url, http.MethodPost, "/mcp?agent="+cmp.Or(t.expand(s.marks["agent"]), "assistant")+` {"jsonrpc":"2.0","id":1,`+message+`}`)
		})
		t.note("MCP", first, s, c)
	default:
		err = t.runRequest(s, t.relay.URL, s.kind, text)
	}
	if t.relay != nil {
		costs := t.relay.take()
		for _, route := range slices.Sorted(maps.Keys(costs)) {
			t.note("route", route, s, costs[route])
		}
	}
	return err
}

// runCommand returns what a command printed on both streams. It answers a sign-in link as the shop's customer.
func (t *trial) runCommand(s *step, args []string) (c cost, printed string, err error) {
	cmd := t.command(args)
	if cmd.Dir = t.home; t.relay != nil && !s.is("home") {
		cmd.Env = append(slices.Clone(cmd.Env), "SATCHEL_SERVER="+t.relay.URL, "SATCHEL_TOKEN="+t.token)
	}
	input, err1 := cmd.StdinPipe()
	output, err2 := cmd.StdoutPipe()
	if cmd.Stderr, err = cmd.Stdout, errors.Join(err1, err2); err != nil {
		return c, "", err
	}
	var all strings.Builder
	var peak atomic.Int64
	var reached bool
	read := procValue(os.Getpid(), "io", "rchar") // which takes in a child's once it has ended
	c = measure(t.pid, func() {
		if err = cmd.Start(); err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), time.Duration(30+t.days/3)*time.Second) // it may wait for what never comes
		defer cancel()
		go func() { // a child's own record of its peak starts at its parent's
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				peak.Store(max(peak.Load(), peakOf(cmd.Process.Pid)))
			}
			_ = cmd.Process.Kill() // it has usually ended
		}()
		if _, _ = io.WriteString(input, t.expand(s.marks["input"])); !s.is("until") { // it need not read
			input.Close()
		}
		for lines, more := bufio.NewReader(output), true; more && !reached; {
			line, end := lines.ReadString('\n')
			all.WriteString(line)
			more, reached = end == nil, s.is("until") && strings.Contains(line, s.marks["until"])
			if _, link, _ := strings.Cut(strings.TrimSpace(line), "https://"); strings.Contains(link, "user_code=") {
				err = shop.AnswerAsCustomer(ctx, t.world.Network.Transport(), "https://"+link, true)
			}
		}
		if reached || err != nil {
			_ = cmd.Process.Kill() // it may have ended
		}
		_ = cmd.Wait() // its status is read below
	})
	if err != nil {
		return c, "", err
	}
	c.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	c.read += procValue(os.Getpid(), "io", "rchar") - read
	c.peak = max(c.peak, peak.Load())
	if status := strconv.Itoa(cmd.ProcessState.ExitCode()); !reached && (s.is("until") || status != cmp.Or(s.marks["status"], "0")) {
		return c, "", fmt.Errorf("satchel %s: exit status %s: %.600s", args[0], status, all.String())
	}
	return c, all.String(), t.keep(s, all.String())
}

// runRequest sends a path, and what follows it as the body.
func (t *trial) runRequest(s *step, origin, method, text string) error {
	path, body, _ := strings.Cut(text, " ")
	req, err := http.NewRequest(method, origin+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+cmp.Or(t.expand(s.marks["token"]), t.token))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	if name, value, ok := strings.Cut(t.expand(s.marks["header"]), ": "); ok {
		req.Header.Set(name, value)
	}
	resp, err := t.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	answered := string(data)
	// A stream, an MCP call and an A2A call fail with the status 200.
	failed := slices.ContainsFunc([]string{"event: error", `"isError":true`, `"error":{"code":-`}, func(sign string) bool { return strings.Contains(answered, sign) })
	if !strings.HasPrefix(resp.Status, cmp.Or(s.marks["status"], "2")) || failed && method != http.MethodGet {
		return fmt.Errorf("%s: %s: %.600s", path, resp.Status, answered)
	}
	return errors.Join(err, t.keep(s, answered))
}

// keep gives a name to what a step printed: its pattern's last group, or else all that matches.
func (t *trial) keep(s *step, printed string) error {
	name, pattern, keeps := strings.Cut(s.marks["keep"], " ")
	if !keeps {
		return nil
	}
	found := regexp.MustCompile(pattern).FindStringSubmatch(printed)
	if found == nil {
		return fmt.Errorf("%s is not in: %.600s", pattern, printed)
	}
	t.values[name] = found[len(found)-1]
	return nil
}
