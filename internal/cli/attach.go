package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/instance"
	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/system"
)

// outputPoll is how often attach looks for more.
const outputPoll = 250 * time.Millisecond

func (a *app) attachCommand() *cobra.Command {
	return a.offline("attach INSTANCE", "Show an instance, and talk to it; without a terminal, print what it shows now", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		var out instance.Output
		follow := a.interactive() && !a.json
		err := a.connected(ctx, choose(follow, system.Lasting, system.Briefly), func(g api) (err error) {
			if out, err = get[instance.Output](g, path("instances", args[0], "output")); err != nil {
				return err
			}
			if follow && out.Attach == nil && (out.State.State == platform.Running || out.State.State == platform.Idle) {
				return a.followInstance(g, args[0], out)
			}
			if follow && out.Attach != nil && a.remoteServer() == "" {
				return nil
			}
			if out.Attach = nil; !a.json {
				defer a.noteState(args[0], out.State)
			}
			return a.result(out, func(w io.Writer) { fmt.Fprint(w, out.Text) })
		})
		if err != nil || out.Attach == nil {
			return err
		}
		tmux, err := exec.LookPath(out.Attach[0])
		if err != nil {
			return err
		}
		// With TMUX set it would refuse to run inside the owner's own tmux, which is another server.
		return syscall.Exec(tmux, out.Attach, slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "TMUX=") }))
	})
}

func (a *app) noteState(name string, s platform.State) {
	a.notef("(%s is %s)", name, strings.TrimSuffix(strings.ReplaceAll(s.State, "_", " ")+": "+plain.Line(s.Detail), ": "))
}

// followInstance prints what an instance with no terminal says, and sends it each line that is typed.
func (a *app) followInstance(g api, name string, out instance.Output) (err error) {
	a.notef("Type a line to send it. Ctrl-D leaves, and %s goes on.", name)
	for state := ""; ; {
		if fmt.Fprint(a.stdout, plain.Text(out.Text)); out.State.State != state {
			a.noteState(name, out.State)
		}
		if state = out.State.State; state != platform.Running && state != platform.Idle {
			return nil
		}
		select {
		case line, open := <-a.nextLine():
			if a.took(); !open {
				return nil
			}
			if line != "" {
				err = g.do(http.MethodPost, path("instances", name, "messages"), gateway.InstanceMessage{Text: line})
			}
		case <-time.After(outputPoll):
		case <-g.ctx.Done():
			return nil
		}
		if err == nil {
			out, err = get[instance.Output](g, fmt.Sprint(path("instances", name, "output"), "?from=", out.Next))
		}
		if err != nil {
			return err
		}
	}
}
