package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Role is what a built-in account is for. A customer and a member of staff of one name have nothing in common.
type Role string

// The roles.
const (
	Customer Role = "customer"
	Staff    Role = "staff"
)

const (
	maxName     = 200
	minPassword = 12
	maxPassword = 72 // bcrypt's limit, in bytes
)

// Person is a built-in account. A customer's Name is the account ID that tools get.
type Person struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created_at"`
}

// Name returns an account's name as it is stored and compared. An email address
// loses its ASCII capitals; any other ID may depend on its case.
func Name(typed string) string {
	if typed = strings.TrimSpace(typed); !strings.Contains(typed, "@") {
		return typed
	}
	return strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII {
			return unicode.ToLower(r)
		}
		return r
	}, typed)
}

// CheckName refuses what cannot be an account's name.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || plain.Line(name) != name || strings.ContainsRune(name, utf8.RuneError) {
		return problem.New(problem.Invalid, "a name is one line of up to %d characters, such as an email address", maxName)
	}
	return nil
}

// NewPassword returns a password of 80 random bits that can be read out or typed.
func NewPassword() string {
	text := strings.ToLower(rand.Text())
	return text[:4] + "-" + text[4:8] + "-" + text[8:12] + "-" + text[12:16]
}

func hash(password string) (string, error) {
	if utf8.RuneCountInString(password) < minPassword || len(password) > maxPassword {
		return "", problem.New(problem.Invalid, "a password needs at least %d characters, and at most %d bytes", minPassword, maxPassword)
	}
	hashed, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return string(hashed), err
}

func absent(role Role, name string) error {
	return problem.New(problem.NotFound, "there is no %s account named %q", role, name)
}

// Change is something that is done to an account.
type Change string

// The changes.
const (
	Add    Change = "add"
	Reset  Change = "reset"
	Remove Change = "remove"
)

// ChangePerson makes an account, gives it a new password, or deletes it. After
// the last two, disconnect its agents: whoever had the old password may have connected one.
func (s *Store) ChangePerson(ctx context.Context, change Change, role Role, name, password string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	switch change {
	case Add:
		return s.addPerson(ctx, role, name, password)
	case Reset:
		return s.setPassword(ctx, role, name, password)
	case Remove:
		return s.removePerson(ctx, role, name)
	}
	return problem.New(problem.NotFound, "an account can only be added, reset or removed")
}

func (s *Store) addPerson(ctx context.Context, role Role, name, password string) error {
	hashed, err := hash(password)
	if err != nil {
		return err
	}
	added, err := s.exec(ctx, s.durable, "INSERT INTO people (role, name, password_hash, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING", role, name, hashed, millis(time.Now()))
	if err == nil && added == 0 {
		return problem.New(problem.Conflict, "there is already a %s account named %q; reset its password instead", role, name)
	}
	return err
}

// setPassword changes a password, and signs that account's browsers out.
func (s *Store) setPassword(ctx context.Context, role Role, name, password string) error {
	hashed, err := hash(password)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(exec executor) error {
		found, err := exec("UPDATE people SET password_hash = $3 WHERE role = $1 AND name = $2", role, name, hashed)
		if err != nil {
			return err
		}
		if found == 0 {
			return absent(role, name)
		}
		_, err = exec("DELETE FROM sessions WHERE role = $1 AND name = $2", role, name)
		return err
	})
}

// removePerson deletes an account, and with it its sessions.
func (s *Store) removePerson(ctx context.Context, role Role, name string) error {
	found, err := s.exec(ctx, s.durable, "DELETE FROM people WHERE role = $1 AND name = $2", role, name)
	if err == nil && found == 0 {
		return absent(role, name)
	}
	return err
}

// People returns a page of accounts in order of name, from a name on.
func (s *Store) People(ctx context.Context, role Role, from string, limit int) ([]Person, error) {
	return list(ctx, s, func(p *Person) []any { return []any{&p.Name, moment{&p.Created}} },
		"SELECT name, created_at FROM people WHERE role = $1 AND name >= $2 ORDER BY name LIMIT $3", role, from, limit)
}

// SignIn returns the token of a new session, or "" if the name or the password is wrong.
func (s *Store) SignIn(ctx context.Context, role Role, name, password string, lifetime time.Duration) (token string, err error) {
	hashed, err := first(ctx, s, only[string], "SELECT password_hash FROM people WHERE role = $1 AND name = $2", role, name)
	if err != nil || len(password) > maxPassword {
		return "", err
	}
	if hashed == "" {
		_, err = hash(NewPassword()) // to take as long as it does with an account
		return "", err
	}
	if bcrypt.CompareHashAndPassword([]byte(hashed), []byte(password)) != nil {
		return "", nil
	}
	token = rand.Text()
	// The hash is named again, in case the password was changed while this one was checked.
	added, err := s.exec(ctx, s.durable, "INSERT INTO sessions (digest, role, name, expires_at) SELECT $1, role, name, $2 FROM people WHERE role = $3 AND name = $4 AND password_hash = $5",
		digestOf(token), millis(time.Now().Add(lifetime)), role, name, hashed)
	if added == 0 {
		return "", err
	}
	return token, nil
}

// SignedIn returns whose session a token is, or "".
func (s *Store) SignedIn(ctx context.Context, role Role, token string) (name string, err error) {
	return first(ctx, s, only[string], "SELECT name FROM sessions WHERE digest = $1 AND role = $2 AND expires_at > $3", digestOf(token), role, millis(time.Now()))
}

// SignOut ends a session.
func (s *Store) SignOut(ctx context.Context, token string) error {
	_, err := s.exec(ctx, s.durable, "DELETE FROM sessions WHERE digest = $1", digestOf(token))
	return err
}

func digestOf(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}
