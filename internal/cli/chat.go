package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/provider"
	"github.com/satchel/satchel/internal/system"
)

const chatHelp = `/new             start a conversation
/resume [N|ID]   list the latest conversations, or go on with one
/agent [NAME]    list the agents, or start a conversation with one
/model [NAME]    list the models, or use one in this chat
/inbox           answer the approvals that wait, wherever they came from
/quit            leave, as Ctrl-D does
Ctrl-C stops a reply, Ctrl-J adds a line, and Up recalls a message.`

// recalled is how many messages of a resumed conversation are shown.
const recalled = 20

// chat is a conversation at a terminal.
type chat struct {
	*app
	api api
	// to is whom the next message goes to; each is "" for a new one or the default.
	to struct{ conversation, agent, model string }
	// editor is nil if standard input is not a terminal.
	editor *editor
	// listed is what /resume last offered.
	listed []conversation.Summary
}

func (a *app) chatCommand() *cobra.Command {
	c := &chat{app: a}
	var latest bool
	command := a.command("chat", "Talk with an agent", cobra.NoArgs, system.Lasting, func(g api, _ []string) error {
		if a.json {
			return problem.New(problem.Invalid, "chat has no JSON form; use `satchel ask --json`")
		}
		if c.api = g; a.interactive() {
			c.editor = newEditor(a.stdin, a.stderr, []string{"/new", "/resume", "/agent", "/model", "/inbox", "/help", "/quit"})
		}
		return c.run(latest)
	})
	flags := command.Flags()
	flags.StringVar(&c.to.agent, "agent", "", "the agent's `name` (default assistant)")
	flags.StringVar(&c.to.model, "model", "", "the model's `name` (default: the active one)")
	flags.StringVar(&c.to.conversation, "conversation", "", "the `ID` of a conversation to go on with")
	flags.BoolVarP(&latest, "resume", "r", false, "go on with the latest conversation, wherever it began")
	command.MarkFlagsMutuallyExclusive("agent", "conversation", "resume")
	return command
}

// errLeft ends the chat.
var errLeft = errors.New("left")

func (c *chat) run(latest bool) error {
	err := c.step(func() error { return c.begin(latest) })
	for err == nil {
		var line string
		if err = c.step(func() (err error) { line, err = c.read(); return err }); err != nil {
			break
		}
		// At a terminal, a failure is told and the chat goes on. A script should hear of it.
		if err = c.step(func() error { return c.obey(line) }); err != nil && c.editor != nil && !errors.Is(err, errLeft) {
			c.notef("satchel: %v", err)
			err = nil
		}
	}
	if c.to.conversation != "" {
		c.notef("(To go on: satchel chat --conversation %s)", c.to.conversation)
	}
	return choose(errors.Is(err, errLeft), nil, err)
}

// step runs one thing under a context of its own, so that Ctrl-C stops that and not the chat.
func (c *chat) step(run func() error) error {
	ctx, stop := interruptible()
	defer stop()
	c.api = c.api.with(ctx)
	err := run()
	c.abandonLine() // a question may have been answered elsewhere
	if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, errInterrupted) {
		return errLeft
	}
	return err
}

func (c *chat) begin(latest bool) (err error) {
	if c.to.model != "" {
		err = c.useModel(c.to.model)
	}
	switch {
	case err != nil:
	case latest:
		if err = c.list(); err == nil {
			err = c.resume("1")
		}
	case c.to.conversation != "":
		conversationID := c.to.conversation
		c.to.conversation = ""
		err = c.resume(conversationID)
	case c.to.agent != "":
		err = c.useAgent(c.to.agent)
	}
	if err == nil && c.editor != nil {
		c.notef("Talking to %s. /help lists the commands.", cmp.Or(c.to.agent, agent.Default))
	}
	return err
}

func (c *chat) read() (line string, err error) {
	if c.editor != nil {
		fmt.Fprintln(c.stderr)
		line, err = c.editor.read(c.api.ctx, "you: ")
		return line, choose(errors.Is(err, io.EOF), errLeft, err)
	}
	select {
	case line, open := <-c.nextLine():
		if c.took(); open {
			return line, nil
		}
	case <-c.api.ctx.Done():
	}
	return "", errLeft
}

func (c *chat) obey(line string) error {
	command, argument, _ := strings.Cut(strings.TrimSpace(line), " ")
	switch argument = strings.TrimSpace(argument); {
	case command == "":
		return nil
	case !strings.HasPrefix(command, "/") || strings.Count(command, "/") > 1: // the last is a path
		r, err := c.ask(&follower{app: c.app, api: c.api, model: c.to.model}, c.to.agent, c.to.conversation, line, c.stdout)
		c.to.conversation = cmp.Or(r.ConversationID, c.to.conversation)
		if problem.Is(err, problem.Cancelled) && c.api.ctx.Err() == nil && c.editor != nil && r.ConversationID != "" {
			c.notef("\nsatchel: %v", err) // another server has taken over, and any question still stands
			c.abandonLine()
			return c.answerApprovals(r.ConversationID)
		}
		return err
	}
	switch command {
	case "/new":
		c.to.conversation = ""
		c.notef("A new conversation with %s.", cmp.Or(c.to.agent, agent.Default))
	case "/resume":
		return c.resume(argument)
	case "/agent":
		return c.useAgent(argument)
	case "/model":
		return c.useModel(argument)
	case "/inbox":
		return c.answerApprovals("")
	case "/quit", "/exit":
		return errLeft
	case "/help":
		c.notef("%s", chatHelp)
	default:
		return problem.New(problem.Invalid, "there is no command %s; /help lists them", plain.Brief(command, 40))
	}
	return nil
}

// pick lists names, with the current one marked, or checks that one is among them.
func (c *chat) pick(kind, wanted, current string, names []string) error {
	if wanted != "" && !slices.Contains(names, wanted) {
		return problem.New(problem.NotFound, "there is no %s %q; there are: %s", kind, wanted, cmp.Or(strings.Join(names, ", "), "none"))
	}
	for _, name := range choose(wanted == "", names, nil) {
		c.notef("%s %s", choose(name == current, "*", " "), name)
	}
	return nil
}

func (c *chat) useAgent(name string) error {
	names, err := namesAt(c.api, "/agents")
	if err == nil {
		err = c.pick("agent", name, cmp.Or(c.to.agent, agent.Default), names)
	}
	if err == nil && name != "" {
		c.to.agent, c.to.conversation = name, ""
		c.notef("A new conversation with %s.", name)
	}
	return err
}

// namesAt returns the names in a listing.
func namesAt(g api, route string) (names []string, err error) {
	listing, err := get[gateway.List[named]](g, route)
	for _, item := range listing.Items {
		names = append(names, item.Name)
	}
	return names, err
}

func (c *chat) useModel(name string) error {
	models, err := get[gateway.List[provider.Entry]](c.api, "/models")
	current, names := c.to.model, []string(nil)
	for _, m := range models.Items {
		if names = append(names, m.Name); m.Active {
			current = cmp.Or(current, m.Name)
		}
	}
	if err == nil {
		err = c.pick("model", name, current, names)
	}
	if err == nil && name != "" {
		c.to.model = name
		c.notef("This chat now uses %s.", name)
	}
	return err
}

func (c *chat) list() error {
	page, err := get[conversation.Page](c.api, "/conversations?limit=10")
	if c.listed = page.Conversations; err == nil && len(c.listed) == 0 {
		err = problem.New(problem.NotFound, "there is no conversation yet")
	}
	slices.SortStableFunc(c.listed, func(a, b conversation.Summary) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	return err
}

func (c *chat) resume(which string) error {
	if which == "" {
		err := c.list()
		for i, s := range c.listed {
			c.notef("%2d  %s  %s: %s", i+1, when(s.UpdatedAt), s.Agent, plain.Brief(s.Title, 50))
		}
		return err
	}
	if n, err := strconv.Atoi(which); err == nil {
		if c.listed == nil {
			err = c.list()
		}
		if err != nil || n < 1 || n > len(c.listed) {
			return cmp.Or(err, error(problem.New(problem.NotFound, "there is no number %d; /resume lists them", n)))
		}
		which = c.listed[n-1].ID
	}
	earlier, err := get[conversation.Tail](c.api, path("conversations", which, "messages")+"?limit="+strconv.Itoa(recalled))
	if err != nil {
		return err
	}
	c.to.conversation, c.to.agent = earlier.ID, earlier.Agent
	var shown strings.Builder
	for _, m := range earlier.Messages {
		if messageFields(&shown, m); c.editor != nil && m.Role == model.User && !m.Notice {
			c.editor.remember(m.Text())
		}
	}
	c.notef("%s", strings.TrimRight(shown.String(), "\n"))
	return c.answerApprovals(earlier.ID)
}

// answerApprovals asks about those that wait in one conversation, or with "" about all.
func (c *chat) answerApprovals(conversationID string) error {
	waiting, err := get[gateway.Inbox](c.api, "/inbox")
	if err != nil {
		return err
	}
	approvals := slices.DeleteFunc(waiting.Approvals, func(a *inbox.Approval) bool { return conversationID != "" && a.ConversationID != conversationID })
	for _, approval := range approvals {
		if err := (&follower{app: c.app, api: c.api}).settle(approval.RequestID); err != nil {
			return err
		}
	}
	switch others := len(waiting.SignIns) + len(waiting.Questions) + len(waiting.Unknown) + len(waiting.Notices); {
	case conversationID != "":
	case others > 0:
		c.notef("`satchel inbox` shows the rest: %d.", others)
	case len(approvals) == 0:
		c.notef("Nothing waits for you.")
	}
	return nil
}
