package web

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

const (
	browsersFile = "protected/browsers.json"
	// tokenPrefix starts a browser's token, so that no other request reads browsersFile.
	tokenPrefix = "satchel-browser_"

	linkLifetime     = 10 * time.Minute
	presenceLifetime = 10 * time.Minute
	sessionLifetime  = 30 * 24 * time.Hour
	maxSessions      = 32
)

// Session is a browser in which the owner has signed in.
type Session struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

type storedSession struct {
	Session
	TokenHash string `json:"token_sha256"`
}

type stored struct {
	Sessions []storedSession `json:"sessions"`
	Passkeys []storedPasskey `json:"passkeys"`
}

// Browsers is the owner's sessions and passkeys.
//
// A session's token lets a browser look and chat. It is a header, never a
// cookie, since every port of localhost would be sent a cookie. A browser keeps
// it on its disk, so once there is a passkey, a change also needs presence:
// a second token, which lasts for minutes and is never stored.
type Browsers struct {
	auth    *auth.Auth
	watched *memory.Watched[stored]

	links      expiring[struct{}]
	presences  expiring[string] // the session's ID
	ceremonies expiring[ceremony]
	changing   sync.Mutex
}

// Open reads nothing yet.
func Open(a *auth.Auth) *Browsers {
	return &Browsers{auth: a, watched: auth.WatchRecord[stored](a, browsersFile)}
}

func (b *Browsers) read() (stored, error) {
	s, err := b.watched.Get()
	if errors.Is(err, fs.ErrNotExist) {
		return stored{}, nil
	}
	s.Sessions = slices.DeleteFunc(slices.Clone(s.Sessions), func(s storedSession) bool { return time.Now().After(s.ExpiresAt) })
	s.Passkeys = slices.Clone(s.Passkeys)
	return s, err
}

func (b *Browsers) change(event, resource string, change func(*stored) error) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	s, err := b.read()
	if err != nil {
		return err
	}
	if err := change(&s); err != nil {
		return err
	}
	owner, err := b.auth.Named(auth.OwnerName)
	if err != nil {
		return err
	}
	if err := b.auth.Audit.Append(auth.Record{Event: event, ActorID: owner.ID, Action: "configure", Resource: resource, Result: auth.Completed}); err != nil {
		return err
	}
	return b.auth.WriteRecord(browsersFile, s)
}

func hashOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// IsToken reports whether a token is in the form of a browser's.
func IsToken(token string) bool { return strings.HasPrefix(token, tokenPrefix) }

// Authenticate returns the ID of a token's session.
func (b *Browsers) Authenticate(token string) (sessionID string, err error) {
	s, err := b.read()
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(s.Sessions, func(s storedSession) bool { return s.TokenHash == hashOf(token) }); i >= 0 {
		return s.Sessions[i].ID, nil
	}
	return "", problem.New(problem.Unauthorized, "this browser is signed out")
}

// Link returns a secret that signs one browser in.
func (b *Browsers) Link() (secret string, expires time.Time) {
	return b.links.put(struct{}{}, linkLifetime)
}

// Entry is what a browser gets for a link or a passkey.
type Entry struct {
	// Token is set unless the browser already has a session.
	Token    string `json:"token,omitzero"`
	Presence string `json:"presence"`
}

// Redeem uses a link up. sessionID is the browser's, or "" to begin one with that name.
func (b *Browsers) Redeem(secret, sessionID, name string) (Entry, error) {
	if _, ok := b.links.take(secret); !ok {
		return Entry{}, problem.New(problem.Unauthorized, "this link has been used or has expired; `satchel open` prints a new one")
	}
	return b.enter(sessionID, name)
}

func (b *Browsers) enter(sessionID, name string) (e Entry, err error) {
	if sessionID == "" {
		sessionID, e.Token = id.New("brw"), tokenPrefix+rand.Text()+rand.Text()
		now := time.Now().UTC()
		session := Session{ID: sessionID, Name: plain.Brief(name, 60), CreatedAt: now, ExpiresAt: now.Add(sessionLifetime)}
		err = b.change("browser.signed_in", "browser:"+sessionID, func(s *stored) error {
			s.Sessions = append(s.Sessions[max(len(s.Sessions)-maxSessions+1, 0):], storedSession{Session: session, TokenHash: hashOf(e.Token)})
			return nil
		})
	}
	if err != nil {
		return Entry{}, err
	}
	e.Presence, _ = b.presences.put(sessionID, presenceLifetime)
	return e, nil
}

// Present reports whether a presence token shows the owner to be at that
// session. If it does not, the error is set when a passkey must.
func (b *Browsers) Present(sessionID, presence string) (bool, error) {
	if holder, ok := b.presences.get(presence); ok && holder == sessionID {
		return true, nil
	}
	s, err := b.read()
	if err == nil && len(s.Passkeys) > 0 {
		err = problem.New(problem.PresenceRequired, "confirm this with your passkey, or open a new link from `satchel open`")
	}
	return false, err
}

// List returns the sessions and the passkeys.
func (b *Browsers) List() (sessions []Session, passkeys []Passkey, err error) {
	s, err := b.read()
	for _, session := range s.Sessions {
		sessions = append(sessions, session.Session)
	}
	for _, passkey := range s.Passkeys {
		passkeys = append(passkeys, passkey.Passkey)
	}
	return sessions, passkeys, err
}

// Remove ends a session, or forgets a passkey.
func (b *Browsers) Remove(itemID string) error {
	return b.change("browser.removed", "browser:"+itemID, func(s *stored) error {
		before := len(s.Sessions) + len(s.Passkeys)
		s.Sessions = slices.DeleteFunc(s.Sessions, func(s storedSession) bool { return s.ID == itemID })
		if s.Passkeys = slices.DeleteFunc(s.Passkeys, func(p storedPasskey) bool { return p.ID == itemID }); before == len(s.Sessions)+len(s.Passkeys) {
			return problem.New(problem.NotFound, "there is no browser or passkey %q; `satchel browser list` shows them", itemID)
		}
		return nil
	})
}

// Distrust forgets every passkey, link and presence. They stand in for protected
// mode's passphrase, so none may date from before the passphrase.
func (b *Browsers) Distrust() error {
	b.links.clear()
	b.presences.clear()
	b.ceremonies.clear()
	if s, err := b.read(); err != nil || len(s.Passkeys) == 0 {
		return err
	}
	return b.change("browser.removed", "browser:passkeys", func(s *stored) error {
		s.Passkeys = nil
		return nil
	})
}
