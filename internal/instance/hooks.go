package instance

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/capability"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
)

// chooseCapabilities finds the type's and the agent's, and says what of each will not work.
func (sp *spawn) chooseCapabilities() error {
	var ids []string
	for _, use := range sp.declared.Declaration.Capabilities {
		ids = append(ids, use.ID)
	}
	seen, layers := map[string]bool{}, map[string]string{}
	for _, id := range slices.Concat(sp.kind.Capabilities, ids) {
		if seen[id] {
			continue
		}
		seen[id] = true
		c, err := sp.s.Capabilities.Find(sp.Agent, id)
		trust := fmt.Sprintf("you have not trusted it as it is now; `satchel capability trust %s` shows it", id)
		switch lacks := c.Lacks(sp.plan.Env); {
		case err != nil:
			sp.warnf("the capability %s is left out: %v", id, err)
		case lacks != "":
			sp.warnf("the capability %s is left out: %s", id, lacks)
		case slices.Contains(sp.declared.Declaration.Without, c.Slot):
			sp.warnf("the capability %s is left out: %s does without the %s slot", id, sp.Agent, c.Slot)
		case layers[c.Slot] != "":
			sp.warnf("the capability %s is left out: %s fills the %s slot", id, layers[c.Slot], c.Slot)
		case !c.Trusted && c.Hooks[capability.Spawn].Required:
			return problem.New(problem.NotPermitted, "the capability %s has a hook that must run, and %s", id, trust)
		default:
			if c.HasCode() && !c.Trusted {
				sp.warnf("the hooks and commands of %s are off, since %s", id, trust)
			}
			for _, limit := range c.Limits(sp.Runtime) {
				sp.warnf("%s: %s", id, limit)
			}
			if sp.capabilities = append(sp.capabilities, c); c.Slot != "" {
				layers[c.Slot] = id
			}
		}
	}
	return nil
}

// activate unpacks the code that the owner trusts.
func (sp *spawn) activate() error {
	uses := sp.declared.Declaration.Capabilities
	for _, c := range sp.capabilities {
		if !c.Trusted { // what is disposable is not saved, so that takes trust too
			continue
		}
		dir, err := c.Unpack(sp.s.machine().path("capabilities"))
		if err != nil {
			return problem.New(problem.Storage, "cannot unpack the capability %s: %w", c.ID, err)
		}
		var settings jsontext.Value
		if i := slices.IndexFunc(uses, func(u agent.Use) bool { return u.ID == c.ID }); i >= 0 && uses[i].Settings != nil {
			settings = uses[i].Settings.Clone()
			_ = settings.Compact() // it was read as JSON
		}
		sp.plan.Active = append(sp.plan.Active, capability.Active{Manifest: c.Capability, Digest: c.Digest, Dir: dir, Settings: settings})
		sp.plan.Disposable = append(sp.plan.Disposable, c.Retirement.Disposable.Work...)
	}
	return nil
}

// hookProgram has the variables of OATS's classic protocol that every hook gets.
func (in instance) hookProgram(p plan, env ...string) sandbox.Program {
	program := in.confined(p, append(env,
		"OATS_HOME="+in.home, "OATS_AGENT="+in.Agent, "OATS_SOUL="+filepath.Join(in.home, soulDir), "OATS_SOUL_TYPE="+in.Type, "OATS_ROOT=",
		"OATS_CONTEXT="+in.Repo, "OATS_WORKSPACE="+in.Repo, "OATS_TEAM_NAME="+p.Team, "OATS_TEAM_ID=", "OATS_TEAM_SCOPE=",
	))
	program.Open = slices.DeleteFunc(program.Open, func(dir string) bool { return !exists(dir) }) // the repository may have gone before a retire
	return program
}

// spawnHooks runs the scaffold hooks on the home's copy of the definition, and then the spawn hooks. It returns what they add to the task.
func (sp *spawn) spawnHooks(ctx context.Context) (briefs string, err error) {
	for _, event := range []string{capability.Scaffold, capability.Spawn} {
		for i := range sp.plan.Active {
			a := &sp.plan.Active[i]
			program := sp.hookProgram(sp.plan, sp.request.For("")...)
			if event == capability.Scaffold {
				program.Dir = filepath.Join(sp.home, soulDir)
			} else {
				program.Env = append(program.Env, "OATS_TASK="+sp.request.Task, "OATS_REPO="+sp.Repo, "OATS_BRANCH="+sp.Branch, "OATS_WORK="+sp.Mode, "OATS_RUNTIME="+sp.Runtime, "OATS_KIND=persistent")
				// Kept before each hook, so that a retire after a crash knows what to undo.
				so := sp.plan
				sp.hooked, so.Active = i+1, so.Active[:i+1]
				if err := sp.keep(so); err != nil {
					return "", err
				}
			}
			reply, err := a.Run(ctx, sp.s.Sandbox, event, program)
			if event == capability.Spawn {
				a.Meta = reply.Meta
			}
			switch {
			case err != nil && (event == capability.Spawn && a.Manifest.Hooks[event].Required || ctx.Err() != nil):
				return "", problem.New(problem.Tool, "%w", err)
			case err != nil:
				sp.warnf("%v", err)
				continue
			case reply.Warning != "":
				sp.warnf("%s says: %s", a.Manifest.ID, reply.Warning)
			}
			if event == capability.Scaffold {
				continue
			}
			env, err := a.Variables(reply, sp.plan.Set)
			if err != nil {
				return "", problem.New(problem.Tool, "%w", err)
			}
			if sp.plan.Set = append(sp.plan.Set, env...); reply.Brief != "" {
				briefs += "- " + plain.Brief(reply.Brief, 4000) + "\n"
			}
			if words := reply.Launch[sp.Runtime]; words != "" {
				sp.plan.Launch = append(sp.plan.Launch, plain.Line(words))
			}
		}
	}
	return briefs, nil
}

// hooks runs those of a later event, as they were at the spawn, unless the owner has stopped trusting them.
func (in instance) hooks(ctx context.Context, p plan, event string) (warnings []string, err error) {
	active := slices.Clone(p.Active)
	if event == capability.Retire {
		slices.Reverse(active)
	}
	for _, a := range active {
		if _, has := a.Manifest.Hooks[event]; !has {
			continue
		}
		if trusted, _ := in.s.Capabilities.Trusts(a.Digest); !trusted { // in doubt, it is not
			warnings = append(warnings, fmt.Sprintf("the %s hook of %s did not run, since you no longer trust it", event, a.Manifest.ID))
			continue
		}
		reply, failed := a.Run(ctx, in.s.Sandbox, event, in.hookProgram(p))
		if err = errors.Join(err, failed); failed == nil && reply.Warning != "" {
			warnings = append(warnings, a.Manifest.ID+" says: "+plain.Brief(reply.Warning, 1000))
		}
	}
	return warnings, err
}
