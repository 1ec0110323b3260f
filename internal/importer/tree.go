package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
)

// maxRepeated bounds what a conversation has once and is used for each of its messages: its key, title and model.
const maxRepeated = 1024

// Conversation is another product's conversation, with all its branches. The
// tail of each ID in it is the same in every export.
type Conversation struct {
	ID, Title string
	// Chains starts with the one that the product showed. Each follows a message of an earlier one, or none.
	Chains []Chain
}

// Chain is messages that follow one another.
type Chain struct {
	// After is the ID of the message before them, or "".
	After    string
	Messages []*model.Message
}

// tree is a conversation as an export has it: an edit or a second answer is one more child of a node.
type tree struct {
	where, key, title string
	// created is its start, and fallback what to use if nothing in it has a time.
	created, fallback time.Time
	nodes             []*node
	// current is the key of the node that the product showed last. Without one, it is the newest.
	current string
}

// node is a message, or with no text only a link in the tree.
type node struct {
	key, parent       string
	role, model, text string
	at                time.Time

	hasChild, placed bool
	// last is the nearest message at or above it.
	last *model.Message
}

func (t *tree) start() time.Time {
	start := t.created
	for _, n := range t.nodes {
		if t.created.IsZero() && !n.at.IsZero() && (start.IsZero() || n.at.Before(start)) {
			start = n.at
		}
	}
	if start = cmp.Or(start, t.fallback); start.Unix() < 0 {
		return time.Unix(0, 0).UTC()
	}
	return start.UTC()
}

// opening stands for the key of a conversation that has none: its title and first message.
func (t *tree) opening() string {
	var first node
	for _, n := range t.nodes {
		if n.text != "" && (first.text == "" || n.at.Before(first.at)) {
			first = *n
		}
	}
	return digest(t.title, first.key, first.text, first.at.String())
}

// paths splits the tree into paths that each end at a leaf, and share no node.
func (t *tree) paths(byKey map[string]*node) (paths [][]*node) {
	tips := slices.Clone(t.nodes)
	slices.Reverse(tips)
	rank := func(n *node) int {
		if n.key == t.current {
			return 0
		} else if !n.hasChild {
			return 1
		}
		return 2 // reached only if parents form a ring
	}
	slices.SortStableFunc(tips, func(a, b *node) int { return cmp.Or(rank(a)-rank(b), b.at.Compare(a.at)) })
	for _, n := range tips {
		var path []*node
		for ; n != nil && !n.placed; n = byKey[n.parent] {
			n.placed, path = true, append(path, n)
		}
		if slices.Reverse(path); len(path) > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// conversation turns the tree into messages.
func (j *job) conversation(t *tree) Conversation {
	byKey := make(map[string]*node, len(t.nodes))
	repeats := map[string]int{}
	for _, n := range t.nodes {
		for given := n.key; byKey[n.key] != nil; repeats[given]++ { // two messages with one ID are still two
			n.key = given + "+" + strconv.Itoa(repeats[given])
		}
		byKey[n.key] = n
	}
	for _, n := range t.nodes {
		if parent := byKey[n.parent]; parent != nil {
			parent.hasChild = true
		}
	}
	start, key, origins := t.start(), j.Source+"\x00"+t.key, memory.Origins{OriginPrefix + j.Source}
	if len(key) > maxRepeated {
		key = digest(key)
	}
	c := Conversation{ID: id.Derived("conv", start, key), Title: plain.Brief(j.clean(t.title), 200)}
	for _, path := range t.paths(byKey) {
		var chain Chain
		var last *model.Message
		at := start
		if parent := byKey[path[0].parent]; parent != nil && parent.last != nil {
			last, chain.After, at = parent.last, parent.last.ID, parent.last.CreatedAt
		}
		for _, n := range path {
			if at = cmp.Or(n.at, at); strings.TrimSpace(n.text) != "" {
				last = &model.Message{
					ID: id.Derived("msg", at, key+"\x00"+n.key), CreatedAt: at, Role: n.role, Origins: origins,
					Content: []model.Part{{Type: model.Text, Text: j.clean(n.text)}},
				}
				if n.role == model.Assistant {
					last.Model = plain.Start(n.model, maxRepeated)
				}
				chain.Messages = append(chain.Messages, last)
			}
			n.last = last
		}
		if len(chain.Messages) > 0 {
			c.Chains = append(c.Chains, chain)
		}
	}
	return c
}

// converse brings a conversation in, unless it was purged, or one with just these messages has come before.
func (j *job) converse(t *tree) {
	c := j.conversation(t)
	what := strings.TrimSpace(t.where + " " + c.Title)
	if j.purges.HasConversation(c.ID) {
		j.skip(what, wasPurged)
		return
	}
	j.dropPurgedBranches(&c, what)
	var tails []string
	for _, chain := range c.Chains {
		for _, m := range chain.Messages {
			tails = append(tails, id.Tail(m.ID))
		}
	}
	slices.Sort(tails)
	switch mark := digest(tails...); {
	case j.failure() != nil:
	case len(tails) == 0:
		j.skip(what, "the export has no message in it")
	case j.ledger.has[mark]:
		j.report.Unchanged++
	default:
		added, err := j.Save(c)
		j.report.Added.Conversations += added.Conversations
		j.report.Added.Branches += added.Branches
		j.report.Added.Messages += added.Messages
		j.done(mark, added.Messages > 0, err)
	}
}
