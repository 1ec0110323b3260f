package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

type reply struct {
	ConversationID string         `json:"conversation_id"`
	Text           string         `json:"text"`
	FinishReason   string         `json:"finish_reason,omitzero"`
	Error          *problem.Error `json:"error,omitzero"`
}

func (a *app) askCommand() *cobra.Command {
	var agent, conversation string
	c := a.offline("ask TEXT", "Ask an agent something; a last word - adds standard input, or is all of the text", cobra.MinimumNArgs(1), func(ctx context.Context, args []string) error {
		last := len(args) - 1
		text, err := a.argument(ctx, args[last])
		if err != nil {
			return err
		}
		if last > 0 && (args[last] != "-" || strings.TrimSpace(text) != "") {
			text = strings.Join(args[:last], " ") + choose(args[last] == "-", "\n\n", " ") + text
		}
		if strings.TrimSpace(text) == "" {
			return problem.New(problem.Invalid, "the message is empty, so nothing was asked")
		}
		return a.connected(ctx, system.ToAct, func(g api) error {
			out := choose(a.json, io.Discard, a.stdout)
			r, err := a.ask(&follower{app: a, api: g}, agent, conversation, text, out)
			switch {
			case r.ConversationID == "":
			case a.json:
				if err != nil {
					r.Error = problem.From(err)
				}
				return cmp.Or(a.result(r, nil), err)
			case conversation == "":
				a.notef("(To go on: satchel ask --conversation %s)", r.ConversationID)
			}
			return err
		})
	})
	c.Flags().StringVar(&agent, "agent", "", "the agent's `name` (default assistant)")
	c.Flags().StringVar(&conversation, "conversation", "", "the `ID` of a conversation to go on with")
	return c
}

// argument returns an argument as it is, or standard input if it is "-".
func (a *app) argument(ctx context.Context, text string) (string, error) {
	if text != "-" {
		return text, nil
	}
	data, err := unlessStopped(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.stdin, gateway.MaxBody+1)) })
	if len(data) > gateway.MaxBody {
		err = problem.New(problem.TooLarge, "standard input is over the limit of %d MiB; put it in the Memory's files/ and ask about it there", gateway.MaxBody>>20)
	}
	return string(memory.Text(data)), err
}

// ask sends a message, and writes the reply to out as it comes.
func (a *app) ask(f *follower, agent, conversation, text string, out io.Writer) (reply, error) {
	route := path("conversations", "messages")
	if conversation != "" {
		route = path("conversations", conversation, "messages")
	}
	var whole strings.Builder
	midLine := false
	endLine := func() {
		if midLine {
			fmt.Fprintln(out)
		}
		midLine = false
	}
	also := f.on
	f.on = func(e event.Event) error {
		switch e := e.(type) {
		case event.TextDelta:
			if !midLine && whole.Len() > 0 && !strings.HasSuffix(whole.String(), "\n") {
				whole.WriteString("\n") // a call came between
			}
			whole.WriteString(e.Content)
			fmt.Fprint(out, plain.Text(e.Content))
			midLine = !strings.HasSuffix(e.Content, "\n")
		case event.ToolCall:
			endLine()
			a.noteCall(e.Tool, e.Arguments)
		case event.ToolResult:
			if e.Error != "" {
				a.notef("  %s", plain.Brief(e.Error, 400))
			}
		}
		if also == nil {
			return nil
		}
		return also(e)
	}
	last, err := f.follow(route+"?"+url.Values{"agent": {agent}, "model": {f.model}}.Encode(), gateway.Message{Content: []model.Part{{Type: model.Text, Text: text}}})
	endLine()
	done, _ := last.(event.Done)
	if done.FinishReason == model.MaxTokens {
		a.notef("(The reply was cut off at the model's length limit.)")
	}
	return reply{ConversationID: f.header.Get(gateway.HeaderConversation), Text: whole.String(), FinishReason: done.FinishReason}, err
}

func (a *app) noteCall(name string, arguments []byte) {
	a.notef("> %s %s", plain.Brief(name, 80), plain.Brief(string(arguments), 120))
}
