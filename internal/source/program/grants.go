package program

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// anyName stands for a file that no rule names.
const anyName = "…"

func (r *runner) destination(jsontext.Value) (string, error) {
	err := cmp.Or(r.config.Agents.Runnable(r.agentName), r.checkGrants())
	if err != nil && r.server != nil {
		r.server.Stop() // it still has the access that it started with
	}
	return r.origin, err
}

// checkGrants refuses a program that declares more than its agent may do
// freely. A program cannot be asked about, or counted, file by file, so one
// stricter rule anywhere below a declared path refuses it.
func (r *runner) checkGrants() error {
	if len(r.Access.Read)+len(r.Access.Write) == 0 {
		return nil
	}
	actor, err := r.config.Agents.Actor(r.agentName)
	if err != nil {
		return err
	}
	rules, _, err := r.config.Auth.Rules()
	if err != nil {
		return err
	}
	for i, place := range r.places(slices.Concat(r.Access.Read, r.Access.Write)) {
		actions := []string{"read"}
		if i >= len(r.Access.Read) {
			if touchesProfile(place) {
				return problem.New(problem.NotPermitted, "%s declares write on %s, which would let it change %s unasked, and every prompt carries that as the owner's word; declare a folder of its own in plugin.json, such as files/%[1]s or work/%[1]s",
					r.Name, place, memory.ProfilePath())
			}
			actions = []string{"read", "write", "delete"}
		}
		for _, resource := range r.samples(place, rules) {
			for _, action := range actions {
				d, err := r.config.Auth.Check(auth.Request{ActorID: actor.ID, Resources: []string{resource}, Actions: []string{action}})
				if err != nil {
					return err
				}
				if !d.Allowed || d.RequiresApproval || d.Counted() {
					return problem.New(problem.NotPermitted, "%s declares %s, and %s may not %s %s without asking or a limit; the owner can grant that, or declare less in plugin.json",
						r.Name, place, r.agentName, action, strings.Replace(resource, anyName, "*", 1))
				}
			}
		}
	}
	return nil
}

// touchesProfile includes a place below the profile's name, since making that would put a folder there.
func touchesProfile(place string) bool {
	at, profile := memory.Fold(path.Clean(place))+"/", memory.ProfilePath().String()+"/"
	return strings.HasPrefix(profile, at) || strings.HasPrefix(at, profile)
}

// samples returns a resource for each way in which the rules could treat something at or below a place.
func (r *runner) samples(place string, rules []auth.Rule) []string {
	top := "memory:/" + place
	if info, err := r.config.Memory.Stat(place); err == nil && !info.IsDir() {
		return []string{top}
	}
	samples := []string{top, top + "/" + anyName}
	for _, rule := range rules {
		if strings.HasPrefix(memory.Fold(rule.Resource), memory.Fold(top)+"/") {
			samples = append(samples, strings.Replace(rule.Resource, "*", anyName, 1))
		}
	}
	return samples
}
