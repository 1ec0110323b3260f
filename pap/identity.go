package pap

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	keysFile = "jwks.json"
	// LoopbackCallback is the redirect URI that every Identity lists. It stands for any port.
	LoopbackCallback = "http://127.0.0.1/callback"
	// KeyOverlap is how long a key stays published after it last signed, so
	// that no delegation outlives it.
	KeyOverlap = maxDelegation
)

// Identity is who an agent is to every company (4.1).
//
// To rotate its key, publish the new one in Standby; swap the two once Check
// finds no difference; and drop the old one after KeyOverlap. No sign-in is
// lost, since tokens belong to the ClientID.
type Identity struct {
	// ClientID is the URL where the agent's metadata is published.
	ClientID string
	Name     string
	Key      *Key
	// Standby are keys that are published, and do not sign.
	Standby []*Key
	// RedirectURIs are the callbacks of Direct Sign-In besides LoopbackCallback.
	RedirectURIs []string
}

// ParseClientID checks a client_id as the Client ID Metadata Document draft asks.
func ParseClientID(clientID string) (*url.URL, error) {
	u, err := ParseURL(clientID)
	if err != nil {
		return nil, err
	}
	if path := u.Path + "/"; len(u.Path) < 2 || strings.Contains(path, "/./") || strings.Contains(path, "/../") {
		return nil, fmt.Errorf("%q needs a plain path, such as /agent.json", clientID)
	}
	return u, nil
}

// Metadata returns the document to publish at ClientID.
func (id Identity) Metadata() (*ClientMetadata, error) {
	u, err := ParseClientID(id.ClientID)
	if err != nil {
		return nil, err
	}
	m := &ClientMetadata{
		ClientID:        id.ClientID,
		Name:            id.Name,
		JWKSURI:         u.ResolveReference(&url.URL{Path: keysFile}).String(),
		RedirectURIs:    append([]string{LoopbackCallback}, id.RedirectURIs...),
		AuthMethod:      "private_key_jwt",
		AuthAlgorithm:   id.Key.algorithm,
		GrantTypes:      []string{GrantCode, GrantDevice, GrantRefresh},
		ResponseTypes:   []string{"code"},
		ApplicationType: "native",
	}
	return m, m.Validate(id.ClientID)
}

// Documents returns what to publish: the metadata at ClientID, and the key set
// beside it as jwks.json.
func (id Identity) Documents() (*ClientMetadata, *KeySet, error) {
	metadata, err := id.Metadata()
	if err != nil {
		return nil, nil, err
	}
	published, err := id.published()
	if err != nil {
		return nil, nil, err
	}
	keys := new(KeySet)
	for _, key := range published {
		jwk, err := key.MarshalJSON()
		if err != nil {
			return nil, nil, err
		}
		keys.Keys = append(keys.Keys, jwk)
	}
	return metadata, keys, nil
}

// published returns the public keys, starting with the one that signs.
func (id Identity) published() ([]jose.JSONWebKey, error) {
	var signing, operators []jose.JSONWebKey
	for _, key := range append([]*Key{id.Key}, id.Standby...) {
		if slices.ContainsFunc(signing, func(k jose.JSONWebKey) bool { return k.KeyID == key.ID }) {
			continue
		}
		signing = append(signing, jose.JSONWebKey{Key: key.signer.Public(), KeyID: key.ID, Algorithm: key.algorithm, Use: "sig"})
		if key.secret != nil {
			_, public, err := key.operatorKey()
			if err != nil {
				return nil, err
			}
			operators = append(operators, public)
		}
	}
	return append(signing, operators...), nil
}

// Files returns the Documents as files for one directory of a static host.
func (id Identity) Files() (map[string][]byte, error) {
	metadata, keys, err := id.Documents()
	if err != nil {
		return nil, err
	}
	u, _ := url.Parse(id.ClientID) // Documents has checked it
	_, name := path.Split(u.Path)
	if name == "" || name == keysFile || u.RawQuery != "" {
		return nil, errors.New(id.ClientID + " must end in the name of a file other than jwks.json, such as /agent.json")
	}
	files := map[string][]byte{}
	for name, document := range map[string]any{name: metadata, keysFile: keys} {
		text, err := json.Marshal(document, jsontext.WithIndent("  "))
		if err != nil {
			return nil, err
		}
		files[name] = append(text, '\n')
	}
	return files, nil
}

// Handler serves the Files at the paths of their URLs, and nothing else.
func (id Identity) Handler() (http.Handler, error) {
	files, err := id.Files()
	if err != nil {
		return nil, err
	}
	u, _ := url.Parse(id.ClientID) // Files has checked it
	home, _ := path.Split(u.Path)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dir, name := path.Split(r.URL.Path)
		if dir != home || files[name] == nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "public, max-age=300")
		_, _ = w.Write(files[name]) // the reader has gone
	}), nil
}
