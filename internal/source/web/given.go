package web

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/tool"
)

const (
	// maxUnasked is how many given addresses a turn may fetch unasked. The choice
	// among links can spell out a little, and this bounds how much.
	maxUnasked = 5
	// maxLinks is how many addresses are noted of one page, and maxNoted of one conversation.
	maxLinks = 5000
	maxNoted = 20_000
	// maxTurns is how many turns' counts are kept.
	maxTurns   = 1024
	digestSize = 16
)

// given knows the addresses that a conversation did not make up. Fetching one
// cannot carry out what the conversation holds, because someone else wrote it.
//
// They are kept in cache/, as digests, so that they last from one command to
// the next. Losing them costs only a question.
type given struct {
	memory *memory.Memory
	log    *slog.Logger

	mu    sync.Mutex
	turns []*turn // the latest last
}

// turn holds the IDs of the calls that went unasked in it.
type turn struct {
	id    string
	calls []string
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:digestSize])
}

// key leaves the scheme out, since a page at http: is fetched over HTTPS.
func key(u *url.URL) string { return digest(u.Host + u.RequestURI()) }

func notesFile(conversationID string) string {
	return fmt.Sprintf("cache/web/%x", digest(conversationID))
}

// noted returns a conversation's digests, the latest last.
func (g *given) noted(conversationID string) (keys []string) {
	data, _ := g.memory.ReadFile(notesFile(conversationID)) // without the file, none was given
	for chunk := range slices.Chunk(data, digestSize) {
		keys = append(keys, string(chunk))
	}
	return keys
}

// note records the addresses that a search or a public page gave.
func (g *given) note(conversationID string, urls []*url.URL) {
	if conversationID == "" || len(urls) == 0 {
		return
	}
	var keys []string
	fresh := map[string]bool{}
	for _, u := range urls {
		if k := key(u); !fresh[k] {
			keys, fresh[k] = append(keys, k), true
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	keys = append(slices.DeleteFunc(g.noted(conversationID), func(k string) bool { return fresh[k] || len(k) != digestSize }), keys...)
	if err := g.memory.WriteFile(notesFile(conversationID), []byte(strings.Join(keys[max(len(keys)-maxNoted, 0):], ""))); err != nil {
		g.log.Warn("cache.failed", "error", err)
	}
}

// has reports whether a call's conversation was given an address. For one at a
// private host, only the owner's own word counts.
func (g *given) has(call tool.Call, u *url.URL, private bool) bool {
	wanted := key(u)
	return !private && call.ConversationID != "" && slices.Contains(g.noted(call.ConversationID), wanted) ||
		slices.ContainsFunc(call.Said(), func(message string) bool {
			return slices.ContainsFunc(typedURLs(message), func(typed *url.URL) bool { return key(typed) == wanted })
		})
}

// count reports whether a call is among the few of its turn that go unasked.
func (g *given) count(call tool.Call) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.IndexFunc(g.turns, func(t *turn) bool { return t.id == call.CorrelationID })
	if i < 0 {
		g.turns = append(g.turns[max(len(g.turns)-maxTurns, 0):], &turn{id: call.CorrelationID})
		i = len(g.turns) - 1
	}
	// One call is checked again after each question that it waits for.
	t := g.turns[i]
	if len(t.calls) < maxUnasked && !slices.Contains(t.calls, call.RequestID) {
		t.calls = append(t.calls, call.RequestID)
	}
	return slices.Contains(t.calls, call.RequestID)
}
