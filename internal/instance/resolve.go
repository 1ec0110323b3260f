package instance

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/agenttype"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/instance/harness"
	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/instance/target"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/slot"
)

// resolve settles what the instance will be, and makes every check that needs nothing made.
func (sp *spawn) resolve(by string) error {
	request := &sp.request
	request.Task = strings.TrimSpace(strings.ReplaceAll(string(memory.Text([]byte(request.Task))), "\r\n", "\n"))
	if request.Name != "" && !validName(request.Name) {
		return problem.New(problem.Invalid, "%q cannot name an instance: use up to %d lower-case letters, digits, - and _", request.Name, maxName)
	}
	actor, err := sp.s.Agents.Actor(request.Agent)
	if err != nil {
		return err
	}
	if err := cmp.Or(checkText("task", request.Task), sp.s.mayWork(actor.Name, actor.ID)); err != nil {
		return err
	}
	sp.Description = Description{ID: id.New("inst"), Agent: actor.Name, Parent: request.Parent, Unconfined: request.Unconfined, CreatedAt: time.Now().UTC()}
	sp.ActorID, sp.Phase = actor.ID, spawning
	sp.plan = plan{Env: Environment{Env: request.Env}.For(""), Args: request.Args, Session: uuid(), Parent: request.Parent}
	for _, step := range []func() error{sp.readDefinition, sp.chooseRuntime, sp.chooseTarget, func() error { return sp.chooseType(by) }, sp.chooseCapabilities} {
		if err := step(); err != nil {
			return err
		}
	}
	if sp.Runtime != Builtin && sp.Place != "" {
		sp.Origins = sp.Origins.With(repositoryOrigin + sp.Place)
	}
	return nil
}

func uuid() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func (sp *spawn) readDefinition() (err error) {
	dir := agent.DefinitionDir(sp.Agent)
	if sp.declared, err = sp.s.Agents.Definition(sp.Agent); err != nil {
		return err
	}
	var skipped []string
	if sp.definition, skipped, err = store.Load(filepath.Join(sp.s.Memory.Dir, dir)); err != nil {
		return err
	}
	withheld, err := sp.s.Memory.Withheld()
	if err != nil {
		return err
	}
	maps.DeleteFunc(sp.definition, func(name string, _ store.File) bool { return withheld(dir + "/" + name) })
	if !sp.definition.Has("AGENTS.md") {
		return problem.New(problem.NotConfigured, "the agent %q has no instructions that may be disclosed; write them in %s/AGENTS.md", sp.Agent, dir)
	}
	for _, line := range slices.Concat(sp.declared.Broken, skipped) {
		sp.warnf("left out of %s: %s", dir, line)
	}
	return nil
}

func (sp *spawn) chooseRuntime() (err error) {
	request, wants := sp.request, sp.declared.Declaration.Instance
	sp.Runtime = cmp.Or(request.Runtime, wants.Runtime, Builtin)
	h := harness.Named(sp.Runtime)
	switch {
	case sp.Runtime == Builtin && (request.Platform+request.Model != "" || len(request.Args) > 0):
		return problem.New(problem.Invalid, "--platform, --model and arguments after -- are for a harness; the built-in runtime runs in satchel, with its active model")
	case sp.Runtime == Builtin && request.NoLaunch:
		return nil
	case sp.Runtime == Builtin:
		return sp.s.HasModel()
	case h == nil:
		return problem.New(problem.Invalid, "there is no runtime %q; choose builtin, claude, codex or pi with --runtime", sp.Runtime)
	}
	if sp.Platform = request.Platform; sp.Platform == "" {
		sp.Platform = map[bool]string{true: Tmux, false: Process}[platform.Installed("tmux")]
	}
	if sp.Platform != Tmux && sp.Platform != Process {
		return problem.New(problem.Invalid, "there is no platform %q; choose tmux or process", sp.Platform)
	}
	// A bare name, such as opus, means something only to the runtime that the definition chose.
	preferences := strings.Split(wants.Model, ",")
	if wants.Runtime != "" && wants.Runtime != sp.Runtime {
		preferences = slices.DeleteFunc(preferences, func(model string) bool { return !strings.Contains(model, "/") })
	}
	sp.Model = cmp.Or(request.Model, h.Model(cmp.Or(strings.TrimSpace(sp.definition.Text("runtimes/"+sp.Runtime+"/model")), strings.Join(preferences, ","))))
	sp.Origins = memory.Origins{"harness:" + sp.Runtime}
	if !request.NoLaunch {
		_, err = sp.launchable(sp.plan.Env)
		// Bubblewrap nests, but not for root; the other mechanisms do not.
		if how, none := sp.s.Sandbox.Mechanism(false); sp.Runtime == "codex" && none == nil && len(request.Args) == 0 && (how != "bubblewrap" || os.Geteuid() == 0) {
			sp.warnf("Codex's own sandbox cannot start inside satchel's here, so its shell commands will fail; to rely on satchel's alone, spawn with `-- --sandbox danger-full-access`")
		}
	}
	return err
}

func (sp *spawn) chooseTarget() (err error) {
	request, wanted := sp.request, sp.declared.Declaration.Instance.Work
	if wanted == "directory" || wanted == "" && request.Repo == "" { // OATS's private folder is the home
		wanted = target.None
	}
	if request.Repo != "" && wanted == target.None {
		wanted = ""
	}
	var parent record
	if sp.Parent != "" {
		in, _, err := sp.s.usable(sp.Parent)
		if err != nil {
			return err
		}
		parent = in.record
	}
	switch mode := cmp.Or(request.Work, wanted, target.Worktree); mode {
	case target.None:
		if sp.Mode = mode; request.Repo != "" {
			err = problem.New(problem.Invalid, "--work none takes no --repo")
		}
	case target.Attached:
		if sp.Target = parent.Target; parent.Tree == "" {
			return problem.New(problem.Invalid, "--work attached needs --parent, with an instance that has a work target")
		}
		if named, _ := filepath.EvalSymlinks(request.Repo); request.Repo != "" && !slices.ContainsFunc([]string{parent.Repo, parent.Tree}, func(dir string) bool { return strings.HasPrefix(named+"/", dir+"/") }) {
			return problem.New(problem.Invalid, "--work attached shares the tree of %s, which works on %s; leave out --repo, or choose another --work", parent.Name, parent.Repo)
		}
		sp.Mode = mode
	case target.Checkout, target.Worktree, target.Workspace:
		sp.Target, err = target.Find(mode, cmp.Or(request.Repo, request.Dir))
		if err != nil && request.Work+request.Repo == "" {
			sp.warnf("%s prefers the work target %s, and has none: %v", sp.Agent, mode, err)
			sp.Target, err = target.Target{Mode: target.None}, nil
		}
		if err == nil && sp.Repo != "" && sp.s.Sandbox.Guards(sp.Repo) {
			err = problem.New(problem.NotPermitted, "%s is in the Memory or in satchel's own folders, which no instance can reach; for another instance's tree, use --work attached --parent NAME", sp.Repo)
		}
	default:
		err = problem.New(problem.Invalid, "there is no work target %q; choose none, checkout, worktree, attached or workspace with --work", mode)
	}
	if err == nil && sp.Mode != target.Worktree && request.Branch+request.Setup != "" {
		err = problem.New(problem.Invalid, "--branch and --setup are for --work worktree")
	}
	if err == nil && strings.HasPrefix(request.Branch, "-") { // git worktree hands it to git branch as an option
		err = problem.New(problem.Invalid, "%.60q cannot name a branch, since it starts with -", request.Branch)
	}
	if _, missing := os.Stat(request.Setup); err == nil && request.Setup != "" && missing != nil {
		err = problem.New(problem.Invalid, "the set-up script cannot be read: %w", missing)
	}
	return err
}

// chooseType never assigns the type that a definition names, since an installed agent only asks.
func (sp *spawn) chooseType(by string) (err error) {
	types, d := sp.s.Types, sp.declared.Declaration
	if sp.kind, err = types.Of(sp.Agent); err == nil && sp.kind.Name == "" {
		sp.kind, err = types.Assign(sp.Agent, agenttype.Choice{Type: agenttype.Solo}, by)
	}
	if err != nil {
		return err
	}
	if sp.Type, sp.plan.Team = sp.kind.Name, sp.kind.Team; sp.Type == agenttype.Solo && d.Type != "" && d.Type != sp.Type {
		if _, unknown := types.Find(sp.Agent, d.Type); unknown != nil {
			sp.warnf("%s asks for a type, and runs as %s: %v", sp.Agent, sp.Type, unknown)
		} else {
			sp.warnf("%s asks for the type %s, and runs as %s; `satchel type assign %[1]s %[2]s` changes that", sp.Agent, d.Type, sp.Type)
		}
	}
	sp.kind.Slots = slices.DeleteFunc(slices.Clone(sp.kind.Slots), func(name string) bool { return slices.Contains(d.Without, name) })
	sp.Slots = slices.DeleteFunc(slot.Names(), func(name string) bool { return !sp.kind.Has(name) })
	sp.plan.Tools = append(sp.kind.Tools(), agenttype.RunTool)
	for _, need := range d.Slots() {
		if sp.kind.Has(need.Name) {
			continue
		}
		lacks := fmt.Sprintf("%s needs the %s slot, which its type %s lacks; `satchel type assign %[1]s %[4]s` gives it", sp.Agent, need.Name, sp.Type, agenttype.Member)
		if !need.Optional {
			return problem.New(problem.DependencyUnavailable, "%s", lacks)
		}
		sp.warnf("%s", lacks)
	}
	return nil
}
