package system

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/slot"
)

func (s *system) openPackages() {
	s.Agents.Probe = s.probe
	s.Packages = install.Open(install.Config{
		Memory: s.memory, Auth: s.Auth, Agents: s.Agents, Broker: s.broker, Hidden: []string{s.KeyFile, s.StateDir}, Notify: s.Inbox.Notify,
		CanAdd: s.Actions.CanAdd, Changed: s.agentChanged, CheckFile: checkFile, SlotFolders: slot.FoldersOf, Talked: s.talked,
	})
}

// talked is true in doubt.
func (s *system) talked(agentName string) bool {
	page, err := s.Conversations.List(conversation.Query{Limit: math.MaxInt, Brief: true})
	return err != nil || slices.ContainsFunc(page.Conversations, func(c conversation.Summary) bool { return c.Agent == agentName })
}

func (s *system) agentChanged(name string) {
	s.Programs.Stop(name)
	programs := s.Programs.Source(name)
	if _, err := s.Agents.Actor(name); err == nil {
		s.Actions.Set(programs)
	} else if now, _ := s.Actions.SourceOf(name + "_"); now.Kind == programs.Kind { // a server may have had the name since
		s.Actions.Remove(name)
	}
}

// checkNeeds is broken for an agent that cannot run, and waits for one that the owner has not reviewed.
func (s *system) checkNeeds(context.Context) (string, string, error) {
	standings, err := s.Packages.Standings()
	status, lines := gateway.OK, []string{}
	for _, standing := range standings {
		err = errors.Join(err, agent.Blocked(standing.Name, standing.Needs))
		for _, f := range slices.DeleteFunc(standing.Lacking(), agent.Finding.Blocks) {
			status, lines = gateway.Missing, append(lines, fmt.Sprintf("%s does without the %s", standing.Name, f))
		}
	}
	names, _ := s.Agents.Names() // Standings has said why not
	for _, name := range names {
		if held := s.Agents.Runnable(name); held != nil {
			status, lines = gateway.Waiting, append(lines, held.Error())
		}
	}
	if len(lines) == 0 {
		return status, "no agent lacks anything that it declares", err
	}
	return status, strings.Join(lines, "\n"), err
}
