package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/source/connection"
)

// recentLogs is how many logs of each kind doctor reads unless it is asked for all.
const recentLogs = 20

// finding is a check's status and detail. An error makes it broken.
type finding func(context.Context) (status, detail string, err error)

// doctor runs the checks at once, since some wait for the network. It changes nothing.
func (s *system) doctor(ctx context.Context, all bool) []gateway.Check {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	type check struct {
		name string
		find finding
	}
	checks := []check{
		{"memory", s.checkFolder}, {"vault", s.checkVault}, {"home", s.checkHome}, {"permissions", s.checkPolicy},
		{"agent", s.checkAgent}, {"model", s.checkModel}, {"identity", s.checkIdentity}, {"inbox", s.checkInbox},
		{"definition", s.checkDefinition}, {"needs", s.checkNeeds}, {"sandbox", s.checkSandbox}, {"work", s.checkWork},
		{"logs", func(context.Context) (string, string, error) { return s.checkLogs(all) }},
	}
	for _, name := range s.Companies.Names() {
		checks = append(checks, check{"company " + name, func(ctx context.Context) (string, string, error) { return s.checkCompany(ctx, name) }})
	}
	for _, c := range s.Connections.List(ctx) {
		checks = append(checks, check{"tool " + c.Name, func(context.Context) (string, string, error) { return checkConnection(c) }})
	}
	for name, find := range s.channelChecks {
		checks = append(checks, check{name, find})
	}
	links, err := s.memory.Links()
	if err != nil {
		checks = append(checks, check{"links", func(context.Context) (string, string, error) { return "", "", err }})
	}
	for _, l := range links {
		checks = append(checks, check{"link " + l.Name, func(context.Context) (string, string, error) { return s.checkLink(l) }})
	}
	report := make([]gateway.Check, len(checks))
	var running sync.WaitGroup
	for i, c := range checks {
		running.Go(func() {
			status, detail, err := c.find(ctx)
			if err != nil {
				status, detail = gateway.Broken, err.Error()
			}
			report[i] = gateway.Check{Name: c.name, Status: status, Detail: detail}
		})
	}
	running.Wait()
	return report
}

func (s *system) checkFolder(context.Context) (string, string, error) {
	const probe = "run/doctor"
	err := s.memory.WriteFile(probe, make([]byte, 64<<10))
	return gateway.OK, fmt.Sprintf("format %d, and it can be written to", memory.Format), errors.Join(err, s.memory.Remove(probe))
}

func (s *system) checkVault(context.Context) (string, string, error) {
	count, err := s.broker.Verify()
	if info, statErr := os.Stat(s.KeyFile); statErr == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 {
		err = errors.Join(err, errors.New("other users of this machine can read the key file; run chmod 600 on it"))
	}
	return gateway.OK, fmt.Sprintf("the key opens it; secrets held: %d", count), err
}

func (s *system) checkHome(context.Context) (string, string, error) {
	if paused := s.home.Check(); paused != nil {
		return gateway.Waiting, paused.Error(), nil
	}
	return gateway.OK, "this is the live copy", nil
}

func (s *system) checkPolicy(context.Context) (string, string, error) {
	rules, problems, err := s.Auth.Rules()
	if len(problems) > 0 {
		err = errors.New(strings.Join(problems, "\n"))
	}
	edits, _ := s.Auth.Edits() // the rules' own error says what cannot be read
	if err == nil && len(edits) > 0 {
		err = fmt.Errorf("%s was changed outside satchel; see `satchel protected status`", edits[0].File)
	}
	if auth.Paused(rules) {
		return gateway.Waiting, "every agent is paused; `satchel resume` lets them work again", err
	}
	return gateway.OK, fmt.Sprintf("%d rules, all understood", len(rules)), err
}

func (s *system) checkAgent(context.Context) (string, string, error) {
	_, err := s.Agents.Get(agent.Default)
	return gateway.OK, agent.Default + " has its instructions", err
}

func (s *system) checkModel(ctx context.Context) (string, string, error) {
	p, err := s.preferences.Get()
	if err != nil {
		return "", "", err
	}
	active, err := s.Models.Active()
	if p.Model == "" && err != nil {
		return gateway.Missing, err.Error(), nil
	}
	if err != nil {
		return "", "", err
	}
	found, err := active.Probe(ctx)
	if !found {
		return gateway.Unchecked, fmt.Sprintf("%s answers at %s, but lists no models there; if `satchel ask` fails, check that URL, which usually ends in /v1", active.Name, active.URL), err
	}
	return gateway.OK, fmt.Sprintf("%s answers at %s; no reply was asked for, and other models were not checked", active.Name, active.URL), err
}

func (s *system) checkIdentity(ctx context.Context) (string, string, error) {
	identity, err := s.Companies.Published()
	switch {
	case problem.Is(err, problem.NotConfigured):
		return gateway.Missing, err.Error(), nil
	case err != nil:
		return "", "", err
	case len(s.Companies.Names()) == 0:
		return gateway.Unchecked, identity.Metadata.ClientID + " was not fetched, since no company needs it yet", nil
	}
	return gateway.OK, "published at " + identity.Metadata.ClientID, s.Companies.CheckPublished(ctx)
}

func (s *system) checkCompany(ctx context.Context, name string) (string, string, error) {
	status, err := s.Companies.Status(ctx, name)
	if status.Problem != "" {
		err = errors.New(status.Problem)
	}
	account := "signed out"
	if status.SignedIn {
		account = "signed in (the token was not tried)"
	}
	return gateway.OK, fmt.Sprintf("%s passes every check; %d tools; %s", status.Domain, len(status.Tools), account), err
}

func (s *system) checkLink(l memory.Link) (string, string, error) {
	if err := s.memory.CheckLink(l); err != nil {
		return "", "", fmt.Errorf("%s: %w", l.Dir, err)
	}
	return gateway.OK, l.Dir + " is there; backups and moves leave it out", nil
}

func checkConnection(c connection.Status) (string, string, error) {
	switch {
	case c.Problem != "":
		return "", "", errors.New(c.Problem)
	case len(c.Waiting) > 0:
		return gateway.Waiting, strings.Join(c.Waiting, "\n"), nil
	}
	return gateway.Unchecked, fmt.Sprintf("%d tools on record; `satchel tool status %s` contacts it", len(c.Tools), c.Name), nil
}

func (s *system) checkInbox(context.Context) (string, string, error) {
	approvals, err1 := s.Inbox.List(inbox.Pending)
	unknown, err2 := s.Actions.Receipts.InDoubt()
	notices, more, err3 := s.Inbox.Notices(inbox.ShownNotices)
	err := errors.Join(err1, err2, err3)
	approved, _ := s.Inbox.List(inbox.Approved) // its error is err1 again
	approvals = append(approvals, approved...)
	if len(approvals)+len(unknown)+len(notices) == 0 {
		return gateway.OK, "nothing waits for you", err
	}
	count := strconv.Itoa(len(notices))
	if more {
		count = "over " + count
	}
	return gateway.Waiting, fmt.Sprintf("approvals: %d, unknown outcomes: %d, notices: %s; see `satchel inbox`", len(approvals), len(unknown), count), err
}

// checkLogs looks for damaged lines. Reading every log takes as long as the
// Memory is large, so by default it reads the newest.
func (s *system) checkLogs(all bool) (string, string, error) {
	var read, skipped int
	var problems error
	var walk func(dir string, budget *int)
	walk = func(dir string, budget *int) {
		names, err := s.memory.Names(dir)
		problems = errors.Join(problems, err)
		for i := len(names) - 1; i >= 0; i-- {
			name := path.Join(dir, names[i])
			if *budget <= 0 && !all {
				skipped++
				return
			}
			if strings.HasSuffix(name, ".jsonl") {
				read, *budget = read+1, *budget-1
				_, damage, err := memory.ReadLog[jsontext.Value](s.memory, name)
				for _, d := range damage[:min(len(damage), 5)] {
					err = errors.Join(err, fmt.Errorf("%s; that record is lost unless you correct the line", d))
				}
				problems = errors.Join(problems, err)
			} else if info, err := s.memory.Stat(name); err == nil && info.IsDir() {
				walk(name, budget)
			}
		}
	}
	for _, dir := range []string{"conversations", "receipts", "protected/audit", "history"} {
		walk(dir, new(recentLogs))
	}
	if skipped > 0 {
		return gateway.Unchecked, fmt.Sprintf("%d were read and are whole; `satchel doctor --all` reads the rest", read), problems
	}
	return gateway.OK, fmt.Sprintf("all %d are whole", read), problems
}
