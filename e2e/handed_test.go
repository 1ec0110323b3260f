package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/usage"
)

func TestHandedWorkCountsForBothAgents(t *testing.T) {
	t.Parallel()
	ask := modeltest.Call{Name: "agent_ask", Arguments: `{"agent":"helper","message":"go"}`}
	// Each scripted reply uses 15 tokens.
	for _, c := range []struct {
		limit, says, calls string
		status             int
	}{
		{"helper: {tokens_per_day: 1}", "helper has used 15 tokens", "assistant 3, helper 1", 0},
		{"assistant: {tokens_per_day: 30}", "assistant has used 30 tokens", "assistant 1, helper 1", 1},
	} {
		o := newOwner(t, func(r modeltest.Request) modeltest.Reply {
			if said, _ := r.Turn(); strings.Contains(said, "From the agent") {
				return modeltest.Say("helped")
			}
			return modeltest.Steps(ask, ask)(r)
		})
		o.ok("agent", "new", "helper")
		o.write("preferences.yaml", strings.Replace(o.read("preferences.yaml"), "\nlimits:\n", "\nlimits:\n  agents: {"+c.limit+"}\n", 1))
		o.start("ask", "Hand it on twice.").exits(c.status)
		contains(t, o.ok("inbox"), c.says)
		var calls []string
		for _, row := range result[[]usage.Row](o, "usage") {
			calls = append(calls, fmt.Sprint(row.Agent, " ", row.Calls))
		}
		equal(t, "model calls", strings.Join(calls, ", "), c.calls)
	}
}
