package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/source/program"
	"github.com/satchel/satchel/internal/tool"
)

const (
	// refusedStatus is how a script says that it did nothing. No interpreter gives it for a crash.
	refusedStatus = 77
	maxRefusal    = 1000
)

func timeout(a definition.Access) time.Duration {
	return cmp.Or(time.Duration(a.Seconds)*time.Second, time.Minute)
}

// confined returns a program that can read the definition, write nothing that lasts, and has only the variables that it declares.
func (b *Toolbox) confined(at definition.At, command []string, a definition.Access) (sandbox.Program, error) {
	d := b.config.Definition
	p := sandbox.Program{Command: command, Dir: d.Dir, Declared: &sandbox.Declared{Read: []string{d.Dir}, Network: a.Network}, Waived: b.config.Unconfined}
	if _, err := b.sandbox.Mechanism(true); err != nil && !p.Waived {
		return p, d.Errorf(at, "%v; or, if you trust it with the database and every secret, give --unconfined", err)
	}
	for i, name := range a.Env {
		value, ok := b.config.Broker.Variable(name)
		if !ok {
			return p, d.Errorf(at.In("env", i), "the variable %s is not set; set it where satchel is started", name)
		}
		p.Env = append(p.Env, name+"="+value)
	}
	return p, nil
}

func (b *Toolbox) commandFor(at definition.At, script string) (command []string, err error) {
	path, err := b.config.Definition.Path(script)
	if err == nil {
		command, err = program.CommandFor(path)
	}
	if err == nil {
		_, err = exec.LookPath(command[0])
	}
	if err != nil {
		return nil, b.config.Definition.Errorf(at, "%v", err)
	}
	return command, nil
}

func (b *Toolbox) script(at definition.At, t *tool.Tool, declared *definition.Tool) error {
	command, err := b.commandFor(at.In("script"), declared.Script)
	if err != nil {
		return err
	}
	confined, err := b.confined(at, command, declared.Access)
	t.Effect = cmp.Or(t.Effect, tool.Send)
	t.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) {
		p := confined
		p.Command = slices.Clone(p.Command) // a sandbox may rewrite it
		p.Env = append([]string{"SATCHEL_REQUEST_ID=" + call.RequestID}, p.Env...)
		if !declared.Public {
			p.Env = append(p.Env, "SATCHEL_ACCOUNT="+call.ActorID)
		}
		return b.run(ctx, p, call.Args, timeout(declared.Access))
	}
	return err
}

func (b *Toolbox) run(ctx context.Context, p sandbox.Program, args jsontext.Value, limit time.Duration) (tool.Result, error) {
	select {
	case b.running <- struct{}{}:
		defer func() { <-b.running }()
	case <-ctx.Done():
		return tool.Result{}, tool.NotDone(context.Cause(ctx))
	case <-time.After(limit):
		return tool.Result{}, tool.NotDone(errors.New("too many scripts are running"))
	}
	process, err := b.sandbox.Start(p)
	if err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	output, err := program.Collect(ctx, process, string(args)+"\n", limit)
	output = strings.TrimSpace(output)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == refusedStatus {
		return tool.Result{}, refusal(plain.Brief(b.config.Broker.Redact(cmp.Or(output, "That cannot be done.")), maxRefusal))
	}
	if err != nil {
		return tool.Result{}, fmt.Errorf("the script ended with %w: %s", err, process.Stderr())
	}
	if value := jsontext.Value(output); tool.CheckNesting(value) == nil && value.Compact() == nil {
		return tool.Result{Value: value}, nil
	}
	return tool.Result{Value: tool.Quote(output)}, nil
}
