package auth

import (
	"slices"
	"strings"
)

// Custom is the level of rules that no grant would have made.
const Custom = "custom"

// LevelIn is the inverse of SetLevel: it says which level an actor's own rules on
// a resource amount to. With no such rule, the level is "".
func LevelIn(rules []Rule, actor Identity, resource string) Level {
	l := Level{Resource: resource}
	var actions []string
	for _, r := range rules {
		if r.Subject != actor.ID || r.Resource != resource || strings.Contains(r.ID, fenceSuffix) {
			continue
		}
		c, err := parseConditions(r.Conditions, r.Effect == Deny)
		action := r.Effect + " " + r.Action
		if c.RequiresApproval {
			action, c.RequiresApproval = "ask "+r.Action, false
		}
		if err != nil || len(actions) > 0 && string(c.encode()) != string(l.Conditions.encode()) {
			return Level{Resource: resource, Level: Custom}
		}
		l.Conditions, actions = c.Conditions, append(actions, action)
	}
	slices.Sort(actions)
	switch strings.Join(slices.Compact(actions), ", ") {
	case "":
	case "deny *":
		l.Level = Off
	case "allow read":
		l.Level = Read
	case "ask *", "allow propose, allow read", "allow read, ask delete, ask write", "allow read, ask send, ask spend":
		l.Level = Ask
	case "allow *", "allow delete, allow read, allow write":
		l.Level = Full
	default:
		l.Level = Custom
	}
	return l
}

// Paused reports whether the off switch is on.
func Paused(rules []Rule) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.ID == pauseRule })
}
