package web

import (
	"bytes"
	"encoding/json" // the library's types are written for it
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

const ceremonyLifetime = 5 * time.Minute

// Passkey is one of the owner's. It works at one site, such as localhost.
type Passkey struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Site      string    `json:"site"`
	CreatedAt time.Time `json:"created_at"`
}

type storedPasskey struct {
	Passkey
	// Credential is the public key and its flags, as WebAuthn records them.
	Credential jsontext.Value `json:"credential"`
}

// ceremony is a challenge that a browser has been given.
type ceremony struct {
	origin string
	// adding tells a new passkey's challenge, which only a present owner gets, from one that anyone can.
	adding bool
	data   webauthn.SessionData
}

// Challenge is the options for navigator.credentials, and the name to answer under.
type Challenge struct {
	Ceremony string         `json:"ceremony"`
	Options  jsontext.Value `json:"options"`
}

// Answer is what navigator.credentials made of a Challenge.
type Answer struct {
	Ceremony   string         `json:"ceremony"`
	Credential jsontext.Value `json:"credential"`
}

// party is the owner, at one origin.
type party struct {
	*webauthn.WebAuthn
	site, ownerID string
	credentials   []webauthn.Credential
}

func (p *party) WebAuthnID() []byte                         { return []byte(p.ownerID) }
func (p *party) WebAuthnName() string                       { return "satchel owner" }
func (p *party) WebAuthnDisplayName() string                { return "satchel owner" }
func (p *party) WebAuthnCredentials() []webauthn.Credential { return p.credentials }

// partyAt takes an origin that the Gateway has found to be its own.
func (b *Browsers) partyAt(origin string) (*party, error) {
	s, err := b.read()
	if err != nil {
		return nil, err
	}
	owner, err := b.auth.Named(auth.OwnerName)
	if err != nil {
		return nil, err
	}
	p := &party{ownerID: owner.ID}
	if at, err := url.Parse(origin); err == nil {
		p.site = at.Hostname()
	}
	p.WebAuthn, err = webauthn.New(&webauthn.Config{
		RPID: p.site, RPDisplayName: "satchel", RPOrigins: []string{origin},
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			RequireResidentKey: new(true), ResidentKey: protocol.ResidentKeyRequirementRequired, UserVerification: protocol.VerificationRequired,
		},
	})
	if err != nil {
		return nil, problem.New(problem.Invalid, "a passkey needs a page at a name, such as localhost, and this one is at %q", plain.Brief(origin, 80))
	}
	for _, passkey := range s.Passkeys {
		var c webauthn.Credential
		if passkey.Site == p.site && json.Unmarshal(passkey.Credential, &c) == nil {
			p.credentials = append(p.credentials, c)
		}
	}
	return p, nil
}

// Challenge begins to add a passkey, or else to use one.
func (b *Browsers) Challenge(origin string, adding bool) (Challenge, error) {
	p, err := b.partyAt(origin)
	if err != nil {
		return Challenge{}, err
	}
	var options any
	var data *webauthn.SessionData
	if adding {
		options, data, err = p.BeginRegistration(p, webauthn.WithExclusions(webauthn.Credentials(p.credentials).CredentialDescriptors()))
	} else {
		options, data, err = p.BeginDiscoverableLogin()
	}
	if err != nil {
		return Challenge{}, err
	}
	var c Challenge
	c.Ceremony, _ = b.ceremonies.put(ceremony{origin: origin, adding: adding, data: *data}, ceremonyLifetime)
	c.Options, err = json.Marshal(options)
	return c, err
}

func (b *Browsers) resume(answer Answer, adding bool) (*party, webauthn.SessionData, error) {
	c, ok := b.ceremonies.take(answer.Ceremony)
	if !ok || c.adding != adding {
		return nil, c.data, problem.New(problem.Invalid, "that passkey request has been used or has expired; try again")
	}
	p, err := b.partyAt(c.origin)
	return p, c.data, err
}

// AddPasskey keeps the passkey that answers a challenge.
func (b *Browsers) AddPasskey(answer Answer, name string) (Passkey, error) {
	p, data, err := b.resume(answer, true)
	if err != nil {
		return Passkey{}, err
	}
	var credential *webauthn.Credential
	parsed, err := protocol.ParseCredentialCreationResponseBytes(answer.Credential)
	if err == nil {
		credential, err = p.CreateCredential(p, data, parsed)
	}
	if err != nil {
		return Passkey{}, problem.New(problem.Invalid, "that passkey was not added: %w", err)
	}
	added := storedPasskey{Passkey: Passkey{ID: id.New("pky"), Name: plain.Brief(name, 60), Site: p.site, CreatedAt: time.Now().UTC()}}
	return added.Passkey, b.change("passkey.added", "browser:"+added.ID, func(s *stored) (err error) {
		added.Credential, err = json.Marshal(credential)
		s.Passkeys = append(s.Passkeys, added)
		return err
	})
}

// UsePasskey is Redeem for a passkey's answer.
func (b *Browsers) UsePasskey(answer Answer, sessionID, name string) (Entry, error) {
	p, data, err := b.resume(answer, false)
	if err != nil {
		return Entry{}, err
	}
	var used *webauthn.Credential
	parsed, err := protocol.ParseCredentialRequestResponseBytes(answer.Credential)
	if err == nil {
		used, err = p.ValidateDiscoverableLogin(func(_, _ []byte) (webauthn.User, error) { return p, nil }, data, parsed)
	}
	if err != nil || used.Authenticator.CloneWarning {
		return Entry{}, problem.New(problem.NotPermitted, "that passkey does not open this Memory; `satchel open` prints a link that does")
	}
	// Its counter is kept, since one that falls behind shows a copied key.
	err = b.change("passkey.used", "browser:passkeys", func(s *stored) (err error) {
		i := slices.IndexFunc(s.Passkeys, func(passkey storedPasskey) bool {
			var c webauthn.Credential
			return json.Unmarshal(passkey.Credential, &c) == nil && bytes.Equal(c.ID, used.ID)
		})
		if i < 0 {
			return problem.New(problem.NotPermitted, "that passkey has just been removed")
		}
		s.Passkeys[i].Credential, err = json.Marshal(used)
		return err
	})
	if err != nil {
		return Entry{}, err
	}
	return b.enter(sessionID, name)
}
