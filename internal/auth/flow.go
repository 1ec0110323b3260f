package auth

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

// conversationFlowLifetime keeps flows for single conversations from piling up.
const conversationFlowLifetime = 30 * 24 * time.Hour

// Anyone is the destination of a call whose recipients cannot be read. No
// answer to a question allows a flow to it, since it could be to anyone.
const Anyone = "person:*"

// Web is the one source that all web pages are.
const Web = "web:*"

// Person returns the origin of a recipient. Only ASCII is folded: İ has i for
// its lower case, and a domain spelt with it is someone else's.
func Person(name string) string { return "person:" + lowerASCII(name) }

func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}, text)
}

// Flow is data from a source going to a destination, by one agent's calls of
// one effect. Once work has read outside content, each flow needs the owner's leave.
type Flow struct {
	ActorID string `json:"actor_id"`
	// Source and Destination are origins. In an allowed flow, KIND:* stands for all of a kind.
	Source      string `json:"source"`
	Destination string `json:"destination"`
	Effect      string `json:"effect"`
}

func (f Flow) String() string { return f.Source + " to " + f.Destination + " (" + f.Effect + ")" }

func (f Flow) covers(other Flow) bool {
	fits := func(pattern, origin string) bool {
		kind, all := strings.CutSuffix(pattern, ":*")
		return pattern == origin || all && strings.HasPrefix(origin, kind+":")
	}
	return f.ActorID == other.ActorID && f.Effect == other.Effect && fits(f.Source, other.Source) && fits(f.Destination, other.Destination)
}

// AllowedFlow is a flow that the owner is not asked about again.
type AllowedFlow struct {
	ID string `json:"id"`
	Flow
	// ConversationID is "" if it is allowed for good.
	ConversationID string `json:"conversation_id,omitzero"`
}

func (f AllowedFlow) expired() bool {
	return f.ConversationID != "" && (!id.Valid("flow", f.ID) || time.Since(id.Time(f.ID)) > conversationFlowLifetime)
}

// Flows returns the flows that are allowed.
func (a *Auth) Flows() ([]AllowedFlow, error) {
	all, err := a.flows.Get()
	return slices.DeleteFunc(slices.Clone(all), AllowedFlow.expired), unavailable(err)
}

// Unallowed returns those of the flows that the owner has not allowed in a conversation.
func (a *Auth) Unallowed(flows []Flow, conversationID string) ([]Flow, error) {
	if len(flows) == 0 {
		return nil, nil
	}
	allowed, err := a.Flows()
	return slices.DeleteFunc(flows, func(f Flow) bool {
		return slices.ContainsFunc(allowed, func(have AllowedFlow) bool {
			return have.covers(f) && (have.ConversationID == "" || have.ConversationID == conversationID)
		})
	}), err
}

// AllowFlows allows flows in one conversation, or with "" for good.
func (a *Auth) AllowFlows(flows []Flow, conversationID, by string) error {
	return a.flows.Update(func(all []AllowedFlow) error {
		all = slices.DeleteFunc(slices.Clone(all), AllowedFlow.expired)
		for _, f := range flows {
			if strings.HasPrefix(f.Source, "web:") && f.Source != Web {
				return problem.New(problem.Invalid, "all web pages are one source; write it as '%s'", Web)
			}
			if strings.HasPrefix(f.Destination, "person:") || strings.HasPrefix(f.Destination, "web:") {
				f.Destination = lowerASCII(f.Destination) // as calls spell them
			}
			if slices.ContainsFunc(all, func(have AllowedFlow) bool { return have.Flow == f && have.ConversationID == conversationID }) {
				continue
			}
			all = append(all, AllowedFlow{ID: id.New("flow"), Flow: f, ConversationID: conversationID})
			if err := a.recordFlow("flow.allowed", by, all[len(all)-1]); err != nil {
				return err
			}
		}
		return a.writeSealed(flowsFile, all)
	})
}

// RevokeFlow makes a flow ask again.
func (a *Auth) RevokeFlow(flowID, by string) error {
	return a.flows.Update(func(all []AllowedFlow) error {
		i := slices.IndexFunc(all, func(f AllowedFlow) bool { return f.ID == flowID })
		if i < 0 {
			return problem.New(problem.NotFound, "there is no flow %q; `satchel flows list` shows them", flowID)
		}
		if err := a.recordFlow("flow.revoked", by, all[i]); err != nil {
			return err
		}
		return a.writeSealed(flowsFile, slices.Delete(slices.Clone(all), i, i+1))
	})
}

// recordFlow names the flow by its ID, since a destination may be a person's address.
func (a *Auth) recordFlow(event, by string, f AllowedFlow) error {
	return a.Audit.Append(Record{Event: event, ActorID: by, Action: "configure", Resource: "system:flows", Result: Completed, Details: Details{Flow: f.ID}})
}
