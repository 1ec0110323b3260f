package auth

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// sealedFiles are those that give authority. Each counts only while it says
// what its seal does, and only satchel, with the key, can make a seal.
func sealedFiles() []string {
	return []string{policyFile, identitiesFile, credentialsFile, flowsFile, presenceFile}
}

// seal is what satchel last wrote to a file, or the owner last accepted.
type seal struct {
	stamp
	// before is the digest of what the file held until then.
	before string
	text   []byte
}

// stamp orders the seals of a file. This machine notes the newest that it has
// seen, so an old file cannot come back with its old seal, nor a new one with a retired key.
type stamp struct{ serial, key int }

func sealFile(name string) string { return "protected/accepted/" + sealName(name) + ".seal" }

func sealName(name string) string {
	return strings.ReplaceAll(strings.TrimPrefix(name, "protected/"), "/", "+")
}

func (a *Auth) noteFile(name string) string { return a.Audit.head.path + "-" + sealName(name) }

func (a *Auth) noted(name string) (s stamp) {
	text, _ := os.ReadFile(a.noteFile(name))
	_, _ = fmt.Sscan(string(text), &s.serial, &s.key) // a new machine has none
	return s
}

func (a *Auth) note(name string, s stamp) {
	a.levelled.CompareAndSwap(false, name == levelsFile)
	_ = memory.WriteOutside(a.noteFile(name), fmt.Appendln(nil, s.serial, s.key)) // the next reading tries again
}

func (a *Auth) sealMAC(name string, key int, body []byte) []byte {
	return macOf(a.Audit.keys[key], append([]byte("seal "+name+"\n"), body...))
}

// readSeal returns false if the seal is missing, forged or older than one that was seen here.
func (a *Auth) readSeal(name string, noted stamp) (s seal, ok bool) {
	data, _ := a.memory.ReadFile(sealFile(name))
	mac, body, _ := bytes.Cut(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte(" ")) // git may add those
	header, text, _ := bytes.Cut(body, []byte("\n"))
	_, err := fmt.Sscan(string(header), &s.serial, &s.key, &s.before)
	if err != nil || s.serial < noted.serial || s.key < max(noted.key, 0) || s.key >= len(a.Audit.keys) || !hmac.Equal(mac, a.sealMAC(name, s.key, body)) {
		return seal{}, false
	}
	s.text = text
	return s, true
}

// digestOf ignores how an editor or git lays the JSON out.
func digestOf(text []byte) string {
	value := jsontext.Value(bytes.Clone(memory.Text(text)))
	_ = value.Compact() // what is not JSON stays as it is
	return fmt.Sprintf("%x", sha256.Sum256(value))
}

// writeSealed replaces a file that gives authority. The seal goes first, and
// checkSeal finishes the job after a crash.
func (a *Auth) writeSealed(name string, value any) error {
	if len(a.Audit.keys) == 0 {
		return a.memory.WriteJSON(name, value)
	}
	text, err := json.Marshal(value, jsontext.WithIndent("  "), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return a.reseal(name, append(text, '\n'))
}

func (a *Auth) reseal(name string, text []byte) error {
	noted := a.noted(name)
	old, _ := a.readSeal(name, noted)
	before, _ := a.memory.ReadFile(name)
	next := stamp{serial: max(noted.serial, old.serial) + 1, key: len(a.Audit.keys) - 1}
	body := append(fmt.Appendln(nil, next.serial, next.key, digestOf(before)), bytes.ReplaceAll(text, []byte("\r"), nil)...)
	if err := a.memory.WriteFile(sealFile(name), fmt.Appendf(nil, "%s %s", a.sealMAC(name, next.key, body), body)); err != nil {
		return err
	}
	if err := a.memory.WriteFile(name, text); err != nil {
		return err
	}
	a.note(name, next)
	return nil
}

// errUnaccepted marks a file that was changed outside satchel.
var errUnaccepted = errors.New("was changed outside satchel")

// checkSeal returns what a file holds, if that counts. It refuses where it could
// go on with the accepted text, since the change may be one that takes authority away.
func (a *Auth) checkSeal(name string, text []byte) ([]byte, error) {
	if len(a.Audit.keys) == 0 {
		return text, nil
	}
	noted := a.noted(name)
	s, ok := a.readSeal(name, noted)
	switch {
	case ok && (bytes.Equal(text, s.text) || digestOf(text) == digestOf(s.text)):
		if s.key < len(a.Audit.keys)-1 {
			_ = a.reseal(name, text) // the old seal serves until this works
		} else if s.stamp != noted {
			a.note(name, s.stamp)
		}
		return text, nil
	case ok && s.serial > noted.serial && digestOf(text) == s.before:
		return s.text, a.memory.WriteFile(name, s.text)
	}
	return nil, problem.New(problem.Damaged, "%s %w, so whatever needs it is stopped; see `satchel protected status`, and then accept or revert it", name, errUnaccepted)
}

// watchSealed is memory.Watch for one of sealedFiles. parse is nil for plain JSON.
func watchSealed[T any](a *Auth, name string, parse func([]byte) (T, error)) *memory.Watched[T] {
	if parse == nil {
		parse = func(text []byte) (value T, err error) {
			err = memory.DecodeJSON(name, text, &value)
			return value, err
		}
	}
	return memory.Watch(a.memory, name, func(text []byte) (none T, err error) {
		accepted, err := a.checkSeal(name, text)
		if err == nil {
			return parse(accepted)
		}
		if _, damage := parse(text); damage != nil { // that names the line
			return none, damage
		}
		return none, err
	})
}
