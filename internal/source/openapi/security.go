package openapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/plain"
)

// Key says how an API takes a key.
type Key struct {
	// In is "header", "query" or "cookie", and Name is the name there.
	In   string `json:"in"`
	Name string `json:"name"`
	// Prefix goes before the key: "Bearer ", "Basic " or nothing. After
	// "Basic " comes USER:PASSWORD in base64.
	Prefix string `json:"prefix,omitzero"`
}

// security is what the description's security schemes say.
type security struct {
	keys   map[string]Key
	scopes map[string]string
	// uses counts the operations that accept each scheme.
	uses map[string]int
}

func (d *document) readSecurity() error {
	d.security = security{keys: map[string]Key{}, scopes: map[string]string{}, uses: map[string]int{}}
	schemes := get[object](get[object](d.root, "components"), "securitySchemes")
	if len(schemes) > maxList {
		return tooMany("security schemes")
	}
	d.budget = maxTotalNodes
	for _, name := range slices.Sorted(maps.Keys(schemes)) {
		scheme, _ := d.resolve(schemes[name]) // one that cannot be read describes nothing
		switch kind, word := get[string](scheme, "type"), get[string](scheme, "scheme"); {
		case kind == "apiKey" && isToken(get[string](scheme, "name")):
			d.keys[name] = Key{In: get[string](scheme, "in"), Name: get[string](scheme, "name")}
		case kind == "http" && strings.EqualFold(word, "basic"):
			d.keys[name] = Key{In: "header", Name: "Authorization", Prefix: "Basic "}
		case kind == "oauth2", kind == "openIdConnect", kind == "http" && strings.EqualFold(word, "bearer"):
			d.keys[name] = bearer()
		}
		for _, flow := range []string{"implicit", "password", "clientCredentials", "deviceAuthorization", "authorizationCode"} {
			scopes := get[object](get[object](get[object](scheme, "flows"), flow), "scopes")
			if err := d.literal(scopes, 0); err != nil {
				return err
			}
			for scope := range scopes {
				d.scopes[scope] = cmp.Or(get[string](scopes, scope), d.scopes[scope])
			}
		}
	}
	return nil
}

func bearer() Key { return Key{In: "header", Name: "Authorization", Prefix: "Bearer "} }

// key picks the scheme to use: one in a header if there is any, and then the
// one that most operations accept. Many descriptions name none, and mean Bearer.
func (s security) key() Key {
	if len(s.keys) == 0 {
		return bearer()
	}
	rank := func(name string) []int {
		k, rank := s.keys[name], []int{min(s.uses[name], 1), 0, s.uses[name], 0}
		if k.In == "header" {
			rank[1] = 1
		}
		if k.Prefix != "Basic " {
			rank[3] = 1
		}
		return rank
	}
	return s.keys[slices.MaxFunc(slices.Sorted(maps.Keys(s.keys)), func(a, b string) int { return slices.Compare(rank(a), rank(b)) })]
}

// carriesKey reports whether a parameter is one that the transport fills in, and no model may.
func (s security) carriesKey(p parameter) bool {
	for _, k := range s.keys {
		if k.In == p.In && strings.EqualFold(k.Name, p.Name) {
			return true
		}
	}
	return false
}

// require counts an operation's security requirements, and returns the scopes of the first that names any.
func (s security) require(alternatives []any) (scopes []string) {
	for _, alternative := range alternatives {
		requirement, _ := alternative.(object)
		first := len(scopes) == 0
		for scheme := range requirement {
			s.uses[scheme]++
			for _, scope := range get[[]any](requirement, scheme) {
				if first {
					scopes = append(scopes, strings.Fields(plain.Line(scalar(scope)))...)
				}
			}
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// isToken reports whether a name can be that of a header.
func isToken(name string) bool {
	return name != "" && len(name) <= 128 && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}
