package program

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/tool"
)

// maxComplaint is how much of a failed script's output goes into the error.
const maxComplaint = 8 << 10

type scriptArguments struct {
	Script string   `json:"script"`
	Args   []string `json:"args"`
	Stdin  string   `json:"stdin"`
}

func (r *runner) scriptTool() *tool.Tool {
	reach := "It can open none of the Memory's files; pass it text as stdin."
	if places := r.places(slices.Concat(r.Access.Read, r.Access.Write)); len(places) > 0 {
		reach = "It can open " + plain.Brief(strings.Join(places, ", "), 200) + "."
	}
	whose := "the skill " + r.Skill
	if r.Skill == "" {
		whose = "your plugin"
	}
	return &tool.Tool{
		Name:        service(r.agentName, r.Name),
		Description: fmt.Sprintf("Run a script of %s, such as scripts/NAME. There is no shell. %s", plain.Brief(whose, 74), reach),
		Parameters: jsontext.Value(`{"type":"object","properties":{"script":{"type":"string"},"args":{"type":"array","items":{"type":"string"}},` +
			`"stdin":{"type":"string"}},"required":["script"],"additionalProperties":false}`),
		Run: tool.Typed(r.runScript),
	}
}

func (r *runner) runScript(ctx context.Context, _ tool.Call, args scriptArguments) (tool.Result, error) {
	dir := filepath.Join(r.root(), r.ScriptDir())
	script, err := contained(dir, strings.TrimPrefix(path.Clean(args.Script), "scripts/"))
	if err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	command, err := CommandFor(script)
	if err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	// From the Memory's root, a path means to the script what it means to the model.
	process, err := r.start(append(command, args.Args...), r.config.Memory.Dir, nil)
	if err != nil {
		return tool.Result{}, tool.NotDone(err)
	}
	name := filepath.Base(script)
	output, err := Collect(ctx, process, args.Stdin, r.timeout())
	if complaint := process.Stderr(); complaint != "" {
		output = strings.TrimSuffix(output, "\n") + "\n[standard error]\n" + complaint
	}
	if err == nil {
		return tool.Result{Value: tool.Quote(output)}, nil
	}
	output = r.config.Broker.Redact(output) // before the cut, which could leave only the end of a secret
	output = strings.TrimSpace(output[max(0, len(output)-maxComplaint):])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() && exit.ExitCode() < 128 { // above that, a signal ended it
		if reachesOut(r.Allowance) { // it may have paid, and then failed to read the reply
			return tool.Result{}, fmt.Errorf("%s ended with %w, and may have acted before that: %s", name, err, output)
		}
		return tool.Result{}, tool.NotDone(fmt.Errorf("%s failed (%w): %s", name, err, output))
	}
	return tool.Result{}, fmt.Errorf("%s was stopped: %w\n%s", name, err, output)
}

// Collect feeds a script and reads it to its end, within the limits.
func Collect(ctx context.Context, process *sandbox.Process, stdin string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout,
		fmt.Errorf("it took more than %d s; timeout_seconds in its declaration raises that", int(timeout.Seconds())))
	defer cancel()
	defer process.Stop(0)
	defer context.AfterFunc(ctx, func() { process.Stop(0) })()
	go func() {
		_, _ = io.WriteString(process.Stdin, stdin) // it need not read it
		process.Stdin.Close()
	}()
	output, err := io.ReadAll(io.LimitReader(process.Stdout, tool.MaxResult+1))
	if len(output) > tool.MaxResult {
		return "", problem.New(problem.TooLarge, "its output is over the limit of %d MiB", tool.MaxResult>>20)
	}
	if err = errors.Join(err, process.Wait()); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return string(output), err
}

// CommandFor returns the command that runs a script. It reads the #! line
// itself, since archives drop the bit that makes a file executable, and editors
// add a byte-order mark or a carriage return.
func CommandFor(script string) ([]string, error) {
	name := filepath.Base(script)
	if info, err := os.Stat(script); err != nil || !info.Mode().IsRegular() {
		return nil, problem.New(problem.Invalid, "%s is not a file; name one of the skill's scripts", name)
	}
	f, err := os.Open(script)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	start, err := io.ReadAll(io.LimitReader(f, 512))
	if err != nil {
		return nil, err
	}
	first, _, _ := strings.Cut(string(memory.Text(start)), "\n")
	var interpreter []string
	if line, ok := strings.CutPrefix(first, "#!"); ok {
		interpreter = strings.Fields(line)
	}
	for len(interpreter) > 1 && (path.Base(interpreter[0]) == "env" || interpreter[0] == "-S") {
		interpreter = interpreter[1:]
	}
	if len(interpreter) == 0 {
		interpreter = strings.Fields(map[string]string{
			".py": "python3", ".js": "node", ".mjs": "node", ".cjs": "node", ".sh": "bash", ".bash": "bash", ".rb": "ruby", ".pl": "perl",
		}[strings.ToLower(filepath.Ext(script))])
	}
	if len(interpreter) == 0 {
		if !bytes.Contains(start, []byte{0}) {
			return nil, problem.New(problem.Invalid, "%s does not say what runs it; start it with a line such as #!/usr/bin/env python3", name)
		}
		return []string{script}, nil
	}
	if _, err := os.Stat(interpreter[0]); err != nil { // it is elsewhere on this machine than on its author's
		interpreter[0] = path.Base(interpreter[0])
	}
	if strings.HasSuffix(interpreter[0], "sh") && strings.HasSuffix(first, "\r") {
		return nil, problem.New(problem.Invalid, "%s has Windows line endings, which a shell misreads; save it with LF endings", name)
	}
	return append(interpreter, script), nil
}
