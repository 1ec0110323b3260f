package action

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

// flows returns each passage of data that a call could make and that needs the owner's leave.
//
// Work that has read outside content may be obeying it, and anything that it
// holds may be in the arguments, in any disguise. So the arguments are not
// searched: it is trusted only to tell a party what that same party told it.
func (c *call) flows() []auth.Flow {
	if c.destination == "" || !c.Origins.Outside() || c.harmless() {
		return nil
	}
	destinations := []string{c.destination}
	if strings.Contains(c.destination, "*") { // a flow allowed for it would be a wildcard
		destinations[0] = auth.Anyone
	}
	if c.effect.Outside() && !c.tool.Proposes { // a proposal reaches only the company, and its terms are shown
		destinations = append(destinations, recipients(c.tool, c.Args)...)
	}
	var flows []auth.Flow
	for _, destination := range destinations {
		// The owner added this party in order to tell it things. A program that came with
		// an agent, KIND:AGENT/NAME, is no such party: with the network it may reach anyone.
		added := destination == c.tool.Origin && !strings.Contains(destination, "/")
		var sources memory.Origins
		for _, source := range c.Origins.With(memory.MessagesOrigin) {
			switch {
			case source == destination, added && (source == memory.MessagesOrigin || source == memory.ProfileOrigin):
			case strings.HasPrefix(source, "web:"): // public pages are one source, or every new site would ask again
				sources = sources.With(auth.Web)
			default:
				sources = sources.With(source)
			}
		}
		for _, source := range sources {
			for _, actor := range append([]string{c.ActorID}, c.Callers...) {
				flows = append(flows, auth.Flow{ActorID: actor, Source: source, Destination: destination, Effect: string(c.effect)})
			}
		}
	}
	return flows
}

func (c *call) harmless() bool {
	if c.effect == tool.Read && (c.tool.Own || tool.SameJSON(c.Args, jsontext.Value("{}"))) {
		return true
	}
	return c.tool.Harmless != nil && c.tool.Harmless(c.forTool())
}

func flowReasons(flows []auth.Flow) (reasons []string) {
	if len(flows) == 0 {
		return nil
	}
	sources := map[string]memory.Origins{}
	for _, f := range flows {
		sources[f.Destination] = sources[f.Destination].With(f.Source)
	}
	for _, destination := range slices.Sorted(maps.Keys(sources)) {
		reasons = append(reasons, plain.Line(fmt.Sprintf("This work has read outside content, and could pass what it holds from %s to %s.", strings.Join(sources[destination], ", "), shown(destination))))
	}
	return reasons
}

// shown words a destination for a question. A recipient is the model's own
// text, so one that could pass for a sentence or a link is marked as quoted.
func shown(destination string) string {
	name, isPerson := strings.CutPrefix(destination, "person:")
	odd := func(r rune) bool { return (r < 'a' || r > 'z') && !strings.ContainsRune("0123456789@.+-_#", r) }
	switch {
	case destination == auth.Anyone:
		return "recipients that cannot be told from its arguments"
	case isPerson && (strings.ContainsFunc(name, odd) || strings.Contains(name, "www.")):
		return "person:" + plain.Quoted(name)
	}
	return destination
}
