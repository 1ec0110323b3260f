package capability

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/sandbox"
)

const (
	hookLimit = 120 * time.Second
	maxReply  = 1 << 20
	maxValue  = 8192
)

// Active is a trusted capability in one instance.
type Active struct {
	Manifest agent.Capability `json:"manifest"`
	Digest   string           `json:"digest"`
	// Dir is the copy that runs.
	Dir      string         `json:"dir"`
	Settings jsontext.Value `json:"settings,omitzero"`
	// Meta is what its spawn hook returned, for the later ones.
	Meta jsontext.Value `json:"meta,omitzero"`
}

// Reply is the last line that a hook prints, if that is JSON.
type Reply struct {
	Meta    jsontext.Value `json:"meta"`
	Brief   string         `json:"brief"`
	Warning string         `json:"warning"`
	// Launch maps a runtime to a piece of a shell's command line.
	Launch map[string]string `json:"launch"`
	Env    jsontext.Value    `json:"env"`
}

// command returns how to run "script args". OATS runs every script under node; a shell script could only fail there.
func (a Active) command(line string, env []string) ([]string, error) {
	words := strings.Fields(line)
	if len(words) == 0 || !filepath.IsLocal(words[0]) {
		return nil, fmt.Errorf("%q is not a script inside the capability", line)
	}
	interpreter := "/bin/sh"
	if filepath.Ext(words[0]) != ".sh" {
		if interpreter = sandbox.LookPath(env, "node"); interpreter == "" {
			return nil, fmt.Errorf("%s needs node, which is not in PATH", words[0])
		}
	}
	return append([]string{interpreter, filepath.Join(a.Dir, words[0])}, words[1:]...), nil
}

func (a Active) variables() []string {
	return []string{"OATS_CAPABILITY=" + a.Manifest.ID, "OATS_SETTINGS=" + cmp.Or(string(a.Settings), "{}")}
}

// Run runs the hook of an event, if there is one, as the program that p begins.
// The reply is there even if it failed, since it may say what to undo.
func (a Active) Run(ctx context.Context, box *sandbox.Sandbox, event string, p sandbox.Program) (reply Reply, err error) {
	hook, ok := a.Manifest.Hooks[event]
	if !ok {
		return reply, nil
	}
	name := event
	if event == Scaffold {
		name = oatsScaffold
	}
	p.Env = slices.Concat(p.Env, a.variables(), []string{"OATS_EVENT=" + name, "OATS_LAYER=" + a.Manifest.Slot, "OATS_LEVEL=" + a.Dir, "OATS_META=" + cmp.Or(string(a.Meta), "{}")})
	p.ReadOnly = append(slices.Clip(p.ReadOnly), a.Dir)
	ctx, cancel := context.WithTimeoutCause(ctx, hookLimit, fmt.Errorf("it took more than %s", hookLimit))
	defer cancel()
	out := &sandbox.Tail{Size: maxReply}
	if p.Command, err = a.command(hook.Command, p.Env); err == nil {
		err = box.Run(ctx, p, "", out)
	}
	printed := strings.TrimSpace(out.String())
	if last := jsontext.Value(printed[strings.LastIndex(printed, "\n")+1:]); last.Kind() == '{' && last.IsValid() {
		if json.Unmarshal(last, &reply) != nil {
			err = cmp.Or(err, fmt.Errorf("its reply has a member of the wrong type: %s", plain.Brief(string(last), 200)))
		}
	}
	if err == nil && event == Retire {
		err = reply.incomplete()
	}
	if err != nil && reply.Warning != "" {
		err = fmt.Errorf("%w (%s)", err, plain.Brief(reply.Warning, 500))
	}
	if err != nil {
		return reply, fmt.Errorf("the %s hook of %s failed: %w", event, a.Manifest.ID, err)
	}
	return reply, nil
}

func (r Reply) incomplete() error {
	var meta struct {
		Retired *bool  `json:"retired"`
		Reason  string `json:"reason"`
	}
	if json.Unmarshal(r.Meta, &meta) == nil && meta.Retired != nil && !*meta.Retired && meta.Reason != "nothing-to-delete" {
		return fmt.Errorf("it did not finish, and says %s", plain.Quoted(plain.Brief(meta.Reason, 200)))
	}
	return nil
}

// Variables returns those that a spawn hook sets, as NAME=VALUE. taken are those of earlier hooks.
func (a Active) Variables(r Reply, taken []string) (env []string, err error) {
	var values map[string]string
	if r.Env != nil && json.Unmarshal(r.Env, &values) != nil {
		return nil, fmt.Errorf("the spawn hook of %s returned an env that is not names and strings", a.Manifest.ID)
	}
	vendor, _, _ := strings.Cut(a.Manifest.ID, ".")
	prefix := strings.ToUpper(strings.ReplaceAll(vendor, "-", "_")) + "_"
	// These would load code into a program, or move the harness to another server.
	reserved := strings.Fields("OATS_ PI_ SATCHEL_ LD_ DYLD_ NODE_ BUN_ BASH_ GIT_ SSH_ SSL_ XDG_ HTTP_ HTTPS_ ANTHROPIC_ CLAUDE_ OPENAI_ CODEX_")
	for _, name := range slices.Sorted(maps.Keys(values)) {
		why := ""
		switch value := values[name]; {
		case !slices.Contains(a.Manifest.Environment, name):
			why = "its oats.json does not list under environment"
		case !strings.HasPrefix(name, prefix) || strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "":
			why = "is not a name that starts with " + prefix
		case slices.ContainsFunc(reserved, func(start string) bool { return strings.HasPrefix(name, start) }):
			why = "is reserved"
		case slices.ContainsFunc(taken, func(pair string) bool { return strings.HasPrefix(pair, name+"=") }):
			why = "another capability has set"
		case len(value) > maxValue || strings.ContainsAny(value, "\x00\r\n"):
			why = fmt.Sprintf("must be one line of at most %d bytes", maxValue)
		}
		if why != "" {
			return nil, fmt.Errorf("the spawn hook of %s sets %.100q, which %s", a.Manifest.ID, name, why)
		}
		env = append(env, name+"="+values[name])
	}
	return env, nil
}

// Quote makes words safe in a shell's command line.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// Dispatcher returns a script that runs `oats NAMESPACE COMMAND`, as instructions
// written for OATS call commands, and why any is left out. It is "" if there are none.
func Dispatcher(active []Active, env []string) (script string, left []string) {
	var cases, known []string
	for _, a := range active {
		for _, name := range slices.Sorted(maps.Keys(a.Manifest.Commands)) {
			command, err := a.command(a.Manifest.Commands[name], env)
			if name = a.Manifest.Command + " " + name; err != nil {
				left = append(left, fmt.Sprintf("the command `oats %s` is left out: %v", name, err))
				continue
			}
			known = append(known, name)
			cases = append(cases, fmt.Sprintf("%s) shift 2; export %s; exec %s \"$@\" ;;\n", Quote(name), Quote(a.variables()...), Quote(command...)))
		}
	}
	if len(cases) == 0 {
		return "", left
	}
	refusal := Quote("This instance runs under satchel. The only oats commands here are: " + strings.Join(known, ", "))
	return fmt.Sprintf("#!/bin/sh\ncase \"$1 $2\" in\n%s*) echo %s >&2; exit 2 ;;\nesac\n", strings.Join(cases, ""), refusal), left
}
