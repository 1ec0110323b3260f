package broker

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/vault"
	"github.com/satchel/satchel/pap"
)

const (
	redacted = "[redacted]"
	// minSecret keeps placeholder keys, such as "ollama", from blanking ordinary words.
	minSecret = 10
	maxRecent = 512
)

// Redact removes secrets from text that came from outside: all that are in the
// vault, and those that this process has used lately. The first call opens the
// whole vault, so start-up and a turn without tools make none.
func (b *Broker) Redact(text string) string {
	if len(text) < minSecret {
		return text
	}
	// Signed tokens go first: one whose claims hold a secret would be split, and its signature left.
	return b.known.finder().replace(pap.Redact(text, redacted), redacted)
}

// conceal adds a secret that is not in the vault, or not for long.
func (b *Broker) conceal(secret string) { b.known.add(secret) }

// known is the secrets to remove.
type known struct {
	vault *vault.Vault

	mu     sync.Mutex
	loaded bool
	held   map[string][]string // by their name in the vault
	recent *simplelru.LRU[string, struct{}]
	built  *finder // nil after a change
}

func newKnown(v *vault.Vault) (*known, error) {
	recent, err := simplelru.NewLRU[string, struct{}](maxRecent, nil)
	k := &known{vault: v, held: map[string][]string{}, recent: recent}
	v.Stored = func(name string, value jsontext.Value) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.hold(name, value)
	}
	return k, err
}

func (k *known) add(secret string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.recent.Contains(secret) {
		k.built = nil
	}
	k.recent.Add(secret, struct{}{})
}

func (k *known) hold(name string, value jsontext.Value) {
	for _, replaced := range k.held[name] { // it may work for a while yet
		k.recent.Add(replaced, struct{}{})
	}
	var tree any
	_ = json.Unmarshal(value, &tree) // the vault has checked it
	k.held[name], k.built = secretsIn(nil, tree), nil
}

func (k *known) finder() *finder {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.loaded {
		// A damaged secret can never be known, but a failed read may work next time.
		k.loaded = !problem.Is(k.vault.Each(k.hold), problem.Storage)
	}
	if k.built == nil {
		secrets := append(slices.Collect(maps.Values(k.held)), k.recent.Keys())
		if k.vault != nil {
			secrets = append(secrets, k.vault.Keys())
		}
		k.built = newFinder(slices.Concat(secrets...))
	}
	return k.built
}

// secretsIn adds the strings of a stored value. Each is a secret unless its
// member's name says otherwise, so a new kind of credential is safe unawares.
func secretsIn(secrets []string, value any) []string {
	switch value := value.(type) {
	case string:
		secrets = append(secrets, value)
		// An echo may leave out the scheme of a header's value.
		if scheme, credential, ok := strings.Cut(value, " "); ok && slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
			secrets = append(secrets, credential)
		}
	case []any:
		for _, item := range value {
			secrets = secretsIn(secrets, item)
		}
	case map[string]any:
		for name, member := range value {
			if !isPublic(name) {
				secrets = secretsIn(secrets, member)
			}
		}
	}
	return secrets
}

// isPublic names what is stored beside a token, and also turns up in ordinary results.
func isPublic(member string) bool {
	switch member {
	case "scope", "scopes", "type", "token_type", "expires", "issuer", "resource", "resource_metadata",
		"id", "client_id", "redirect_uri", "header", "prefix", "query":
		return true
	}
	return strings.HasSuffix(member, "_endpoint") || strings.HasSuffix(member, "_at")
}
