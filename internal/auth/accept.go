package auth

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

// Edit is a change to a file of protected/ that satchel did not make.
type Edit struct {
	File string `json:"file"`
	// Digest names the file as it is now, so that what is accepted is what was shown.
	Digest string `json:"digest"`
	// Added and Removed are rules, identities or credentials, as JSON.
	Added   []string `json:"added"`
	Removed []string `json:"removed"`
	// Revertible is false if the seal is missing, forged or old. Everything is then in Added.
	Revertible bool `json:"revertible"`
	// Damage says why the file cannot be accepted as it is.
	Damage string `json:"damage,omitzero"`

	text, accepted []byte
}

// Edits returns the changes that wait for the owner.
func (a *Auth) Edits() (edits []Edit, err error) {
	for _, name := range append(sealedFiles(), a.recordFiles()...) {
		failed := a.holding(name, func() error {
			e, err := a.edit(name)
			if e != nil {
				edits = append(edits, *e)
			}
			return err
		})
		err = errors.Join(err, failed)
	}
	return edits, err
}

// holding keeps satchel's own writes away from a file, since one that is half done looks like an edit.
func (a *Auth) holding(name string, work func() error) error {
	if isRecord(name) {
		a.records.Lock()
		defer a.records.Unlock()
		return work()
	}
	return map[string]func(func() error) error{
		policyFile: a.policy.Hold, identitiesFile: a.identities.Hold, credentialsFile: a.credentials.Hold, flowsFile: a.flows.Hold, presenceFile: a.presence.Hold,
	}[name](work)
}

func (a *Auth) edit(name string) (*Edit, error) {
	text, err := a.memory.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if _, err := a.checkSeal(name, text); !errors.Is(err, errUnaccepted) {
		return nil, err
	}
	s, ok := a.readSeal(name, a.noted(name))
	e := &Edit{File: name, Digest: digestOf(text), Revertible: ok, text: memory.Text(text), accepted: s.text}
	shape := map[string]any{
		policyFile: new([]Rule), identitiesFile: new([]Identity), credentialsFile: new(map[string]string), flowsFile: new([]AllowedFlow), presenceFile: new(presence),
	}[name]
	if shape == nil {
		shape = new(jsontext.Value)
	}
	if err = cmp.Or(err, memory.DecodeJSON(name, text, shape)); err != nil {
		e.Damage = err.Error()
		return e, nil
	}
	if all, ok := shape.(*[]Identity); ok {
		if _, ok := ownerAmong(*all); !ok {
			e.Damage = name + " has no active owner, so accepting it would lock you out"
		}
	}
	was, is := entriesOf(s.text), entriesOf(e.text)
	e.Added, e.Removed = entriesLacking(is, was), entriesLacking(was, is)
	return e, nil
}

// entriesOf returns the items of an array or the members of an object, in order of their text.
func entriesOf(text []byte) (entries []string) {
	var items []jsontext.Value
	var members map[string]jsontext.Value
	_ = memory.DecodeJSON("", text, &items) // it is one or the other
	_ = memory.DecodeJSON("", text, &members)
	for _, item := range items {
		_ = item.Canonicalize() // it was just read
		entries = append(entries, string(item))
	}
	for name, member := range members {
		_ = member.Canonicalize()
		entries = append(entries, name+": "+string(member))
	}
	slices.Sort(entries)
	return entries
}

// entriesLacking returns those of some that others lack.
func entriesLacking(some, others []string) []string {
	return slices.DeleteFunc(slices.Clone(some), func(entry string) bool {
		_, found := slices.BinarySearch(others, entry)
		return found
	})
}

// SettleEdit accepts an edit or reverts it, if the file still has that digest.
func (a *Auth) SettleEdit(by, name, digest string, accept bool) error {
	if !slices.Contains(sealedFiles(), name) && !isRecord(name) {
		return problem.New(problem.NotFound, "%q is not a file that needs accepting", name)
	}
	return a.holding(name, func() error {
		e, err := a.edit(name)
		switch {
		case err != nil:
			return err
		case e == nil || e.Digest != digest:
			return problem.New(problem.Conflict, "%s has changed since it was shown; look at it again", name)
		case accept && e.Damage != "":
			return problem.New(problem.Damaged, "%s; or run `satchel protected revert`", e.Damage)
		case !accept && !e.Revertible:
			return problem.New(problem.Damaged, "%s is missing, forged or old, so there is nothing to go back to; correct %s, and accept it", sealFile(name), name)
		}
		event, text := "protected.reverted", e.accepted
		if accept {
			event, text = "protected.accepted", e.text
		}
		if err := a.reseal(name, text); err != nil {
			return err
		}
		return a.Audit.Append(Record{Event: event, ActorID: by, Action: "configure", Resource: "memory:/" + name, Result: Completed})
	})
}

// SealNew seals what Create wrote.
func (a *Auth) SealNew() error {
	for _, name := range sealedFiles() {
		text, err := a.memory.ReadFile(name)
		if err == nil {
			err = a.reseal(name, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func ownerAmong(all []Identity) (Identity, bool) {
	if i := slices.IndexFunc(all, func(i Identity) bool { return i.Type == Owner && i.Status == Active }); i >= 0 {
		return all[i], true
	}
	return Identity{}, false
}

// ownerDespiteEdit finds the owner while identities.json does not count, since
// only they can settle that. Their credential does not depend on the file.
func (a *Auth) ownerDespiteEdit() (Identity, bool) {
	s, ok := a.readSeal(identitiesFile, stamp{})
	if !ok {
		s.text, _ = a.memory.ReadFile(identitiesFile)
	}
	var all []Identity
	_ = memory.DecodeJSON(identitiesFile, s.text, &all) // then there is no owner
	return ownerAmong(all)
}
