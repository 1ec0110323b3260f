package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agenttype"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/instance/harness"
	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/instance/target"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/tool"
)

// runLimit is how long one of a built-in instance's commands may take.
const runLimit = 5 * time.Minute

// builtin is an instance on satchel's own loop: a conversation, whose turns run in the process that holds the Memory.
type builtin struct{ instance }

func (in builtin) turns() *atomic.Int64 {
	count, _ := in.s.turns.LoadOrStore(in.ID, new(atomic.Int64))
	return count.(*atomic.Int64)
}

func (in builtin) start(ctx context.Context, _ []string) error {
	p, err := in.plan()
	switch {
	case err != nil:
		return err
	case in.ConversationID != "":
		return in.send(ctx, "You were interrupted. Go on from where you were, and repeat nothing that is done.")
	case p.Task != "":
		return in.send(ctx, p.Task)
	}
	in.post.Note(platform.Idle, "")
	return nil
}

// observe takes an idle one for alive, since it needs no process to be.
func (in builtin) observe() platform.State {
	if in.turns().Load() > 0 || in.s.Conversations.Busy(in.ConversationID) {
		return platform.State{State: platform.Running}
	}
	if state := in.post.Observe(true); state.State == platform.Idle {
		return state
	}
	return in.post.Observe(false)
}

// send returns once the message is saved.
func (in builtin) send(_ context.Context, text string) error {
	p, err := in.plan()
	if err != nil {
		return err
	}
	owner, err := in.s.Auth.Named(auth.OwnerName)
	if err != nil {
		return err
	}
	message := conversation.Incoming{
		ConversationID: in.ConversationID, Agent: in.Agent, Content: []model.Part{{Type: model.Text, Text: text}},
		SenderID: owner.ID, CorrelationID: id.New("cor"), Instructions: p.Blocks, Tools: p.Tools,
	}
	taken := make(chan error, 1)
	in.turns().Add(1)
	in.s.Go(func(context.Context) {
		defer in.turns().Add(-1)
		accepted := false
		_, err := in.s.Conversations.Send(message, func(conversationID string, _ bool) {
			var err error
			if in.post.Note(platform.Running, ""); in.ConversationID == "" {
				err = in.s.update(in.Name, func(r *record) { r.ConversationID = conversationID })
			}
			accepted = true
			taken <- err
		}, func(event.Event) {}) // what needs the owner is in the inbox
		switch {
		case !accepted:
			taken <- err
		case err == nil:
			in.post.Note(platform.Idle, "")
		case problem.Is(err, problem.Cancelled):
			in.post.Note(platform.Stopped, err.Error())
		default:
			in.post.Note(platform.Exited, err.Error())
		}
	})
	return <-taken
}

func (in builtin) stop(ctx context.Context) error {
	for in.s.Conversations.Cancel(in.ConversationID, "") || in.turns().Load() > 0 {
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	in.post.Note(platform.Stopped, "")
	return nil
}

func (in builtin) output(_ context.Context, from int64) (string, int64, error) {
	text, _, err := in.transcript()
	return text[min(from, int64(len(text))):], int64(len(text)), err
}

func (in builtin) transcript() (string, memory.Origins, error) {
	if in.ConversationID == "" {
		return "", nil, nil
	}
	_, _, messages, origins, err := conversation.Said(in.s.Memory, in.ConversationID)
	if problem.Is(err, problem.NotFound) || in.s.Memory.Disclosable("conversations/"+in.ConversationID+".jsonl") != nil {
		return "", memory.Origins{memory.UnknownOrigin}, nil // the owner has purged or withheld it
	}
	var text strings.Builder
	for _, m := range messages {
		text.WriteString(harness.Said(m.Role, m.Text()))
	}
	return text.String(), origins, err
}

// runTool is a built-in instance's hands. A command sees its home, its target
// and the system's programs, and has no network, so it stays inside as a write does.
func (s *Instances) runTool() *tool.Tool {
	type arguments struct {
		Command string `json:"command"`
		Input   string `json:"input"`
	}
	return &tool.Tool{
		Name: agenttype.RunTool, Effect: tool.Write,
		Description: "Run a shell command in your instance's home, with no network. input is its standard input, as for `cat > FILE`.",
		Parameters:  jsontext.Value(`{"type":"object","properties":{"command":{"type":"string","maxLength":30000},"input":{"type":"string"}},"required":["command"],"additionalProperties":false}`),
		Run: tool.Typed(func(ctx context.Context, call tool.Call, args arguments) (tool.Result, error) {
			r, err := s.behind(call.FlowScope)
			if err != nil || r.Runtime != Builtin || r.ActorID != call.ActorID {
				return tool.Result{}, errors.Join(err, errors.New("this is only for an instance on the built-in runtime; `satchel spawn` makes one"))
			}
			in := s.at(s.machine(), r)
			p, err := in.plan()
			if err != nil {
				return tool.Result{}, err
			}
			program := in.confined(p, nil)
			program.Command, program.Declared = []string{"/bin/sh", "-c", "exec 2>&1\n" + args.Command}, &sandbox.Declared{}
			// With Landlock, no file could be made in any folder above them.
			if how, _ := s.Sandbox.Mechanism(true); in.Common != "" && (how != "Landlock" || !strings.HasPrefix(in.Common, in.Tree+"/")) {
				program.ReadOnly = append(program.ReadOnly, below(in.Common, "config hooks")...) // what they name runs with the network
			}
			remove, err := in.site(p).Configure(&program)
			if err != nil {
				return tool.Result{}, err
			}
			defer remove()
			program.Env = slices.DeleteFunc(program.Env, func(pair string) bool { return strings.HasPrefix(pair, "HOME=") }) // it gets an empty one
			ctx, cancel := context.WithTimeoutCause(ctx, runLimit, fmt.Errorf("it took more than %s", runLimit))
			defer cancel()
			out := &sandbox.Tail{Size: tool.MaxShown}
			if err := s.Sandbox.Run(ctx, program, args.Input, out); err != nil {
				fmt.Fprintf(out, "\n[%v]", err)
			}
			result := tool.Result{Value: tool.Quote(out.String())}
			if in.Mode != target.None { // anyone may have written what is there
				result.Origins = memory.Origins{repositoryOrigin + in.Place}
			}
			return result, nil
		}),
	}
}
