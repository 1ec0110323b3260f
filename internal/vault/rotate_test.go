package vault

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/zalando/go-keyring"

	"github.com/satchel/satchel/internal/problem"
)

// No test may reach the real keychain.
func TestMain(m *testing.M) {
	keyring.MockInit()
	os.Exit(m.Run())
}

func (f *fixture) rotation() Rotation {
	return Rotation{Protection: Protection{workFactor: 2}, Show: func(recoveryKey string) error {
		f.recovery = recoveryKey
		return nil
	}}
}

func passphrase(text string) Protection {
	return Protection{Keeping: WithPassphrase, workFactor: 2, Passphrase: func() (string, error) { return text, nil }}
}

func (key Key) knowing(text string) Key {
	key.Passphrase = func(string) (string, error) { return text, nil }
	return key
}

func (f *fixture) keyText() string { return string(must(os.ReadFile(f.key.File))) }

func TestOldKeysOpenNothingAfterRotation(t *testing.T) {
	f := newFixture(t)
	v := f.opens(f.key)
	oldKey, oldRecovery, oldIdentity, oldToken := f.keyText(), f.recovery, v.identity, must(v.Derive("x"))
	oldAudit := must(v.AuditKeys())
	check(t, v.Rotate(f.rotation()))

	v = f.opens(f.key)
	check(t, v.Put("later", shop, secret))
	f.opens(keyOf(t, f.recovery))
	for _, old := range []string{oldKey, oldRecovery} {
		_, err := Open(f.memory, keyOf(t, old))
		refused(t, err, problem.NotConfigured, "does not open")
	}
	// Whoever had the old key and a copy of the folder has the old identity too.
	for path, sealed := range contents(t, filepath.Join(f.memory.Dir, "vault")) {
		if _, err := decrypt([]byte(sealed), oldIdentity); !isWrongKey(err) {
			t.Errorf("%s with the old identity: %v", path, err)
		}
	}
	if bytes.Equal(oldToken, must(v.Derive("x"))) {
		t.Error("derived credentials are the same")
	}
	if keys := must(v.AuditKeys()); len(keys) != 2 || !bytes.Equal(keys[0], oldAudit[0]) || bytes.Equal(keys[0], keys[1]) {
		t.Errorf("the audit keys are %x, after %x", keys, oldAudit)
	}
}

func TestRotationSurvivesACrashAfterEachWrite(t *testing.T) {
	crash := errors.New("crash")
	for _, p := range []Protection{{Keeping: InFile}, passphrase("correct horse"), {Keeping: InKeychain}} {
		const writes = 6 // the old key, the new key, vault/key.age, two secrets, vault/key.age
		for stop := 1; stop <= writes; stop++ {
			f := newFixture(t)
			key, oldRecovery := f.key.knowing("correct horse"), f.recovery
			check(t, f.opens(key).Protect(p))
			r, done := f.rotation(), 0
			r.step = func() error {
				if done++; done == stop {
					return crash
				}
				return nil
			}
			if err := f.opens(key).Rotate(r); !errors.Is(err, crash) {
				t.Fatalf("%s, write %d: %v", p.Keeping, stop, err)
			}

			v := f.opens(key)
			if stop < 3 {
				f.opens(keyOf(t, oldRecovery))
			} else {
				f.opens(keyOf(t, f.recovery))
			}
			if _, err := v.Verify(); (err != nil) != (stop >= 3 && stop < writes) {
				t.Fatalf("%s, write %d: Verify says %v", p.Keeping, stop, err)
			}
			check(t, v.Rotate(f.rotation()))
			if s := f.opens(key).Status(); s.Unfinished || s.File != key.File || s.Keeping != p.Keeping {
				t.Fatalf("%s, write %d: %+v", p.Keeping, stop, s)
			}
		}
	}
}

func TestRotationThatCannotStartChangesNothing(t *testing.T) {
	f := newFixture(t)
	v := f.opens(f.key)
	unchanged := f.unchanged()
	r := f.rotation()
	r.Show = func(string) error { return problem.New(problem.Storage, "broken pipe") }
	refused(t, v.Rotate(r), problem.Storage, "broken pipe")
	for to, phrase := range map[string]string{
		f.key.File:                         "name a new one",
		filepath.Join(f.memory.Dir, "key"): "inside the Memory",
		keyOf(t, must(age.GenerateHybridIdentity()).String()).File: "cannot seal to",
	} {
		r.To = to
		if err := v.Rotate(r); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("to %s: %v", to, err)
		}
	}
	unchanged()

	check(t, f.memory.WriteFile(fileOf("c"), []byte("junk")))
	defer f.unchanged()()
	refused(t, v.Rotate(f.rotation()), problem.Damaged, "c.age")
}

func TestAnotherMemoryOnTheSameKeyStillOpens(t *testing.T) {
	first := newFixture(t)
	second := fixtureWith(t, first.key)
	check(t, first.opens(first.key).Rotate(first.rotation()))
	v := second.opens(first.key)
	if s := v.Status(); len(s.Earlier) != 1 || s.File != s.Earlier[0] {
		t.Fatalf("%+v", s)
	}

	r := second.rotation()
	r.To = first.key.File
	check(t, v.Rotate(r))
	check(t, os.Remove(v.Status().Earlier[0]))
	first.opens(first.key)
	second.opens(first.key)
}

func TestVaultOpenedBeforeARotationSealsNothing(t *testing.T) {
	f := newFixture(t)
	stale := f.opens(f.key)
	check(t, f.opens(f.key).Rotate(f.rotation()))
	defer f.unchanged()()
	for _, err := range []error{stale.Put("a", shop, "x"), stale.Get("a", shop, new(string)), stale.Rotate(f.rotation())} {
		refused(t, err, problem.Conflict, "was rotated")
	}
}

func TestRecoverReplacesALostKey(t *testing.T) {
	f := newFixture(t)
	check(t, f.opens(f.key).Protect(passphrase("now forgotten")))
	unchanged := f.unchanged()
	_, err := Recover(f.memory, f.key, newFixture(t).recovery)
	refused(t, err, problem.NotConfigured, "does not open this Memory")
	_, err = Recover(f.memory, f.key, f.recovery[:70])
	refused(t, err, problem.Invalid, "typing mistake")
	unchanged()

	r := f.rotation()
	r.Passphrase = passphrase("a new passphrase").Passphrase
	check(t, must(Recover(f.memory, f.key, strings.ToLower(f.recovery))).Rotate(r))
	if kept := f.opens(f.key.knowing("a new passphrase")).Status().Keeping; kept != WithPassphrase {
		t.Errorf("the new key is kept as %s", kept)
	}

	check(t, os.RemoveAll(filepath.Dir(f.key.File)))
	check(t, must(Recover(f.memory, f.key, f.recovery)).Rotate(f.rotation()))
	f.opens(f.key)
}

func TestPassphrase(t *testing.T) {
	f := newFixture(t)
	link := Key{File: filepath.Join(t.TempDir(), "link")}
	check(t, os.Symlink(f.key.File, link.File))
	refused(t, f.opens(link).Protect(passphrase("short")), problem.Invalid, "at least 8")
	check(t, f.opens(link).Protect(passphrase("correct horse")))
	if strings.Contains(f.keyText(), "AGE-SECRET-KEY") {
		t.Fatal("the key is still in the clear")
	}
	defer f.unchanged()()
	for phrase, key := range map[string]Key{
		"nobody to ask":      f.key,
		"not the passphrase": f.key.knowing("wrong horse"),
		"is not the":         f.key.knowing(""),
		"is damaged":         keyOf(t, f.keyText()[:100]).knowing("correct horse"),
	} {
		_, err := Open(f.memory, key)
		refused(t, err, problem.NotConfigured, phrase)
	}
	f.opens(keyOf(t, "\ufeff"+strings.ReplaceAll(f.keyText(), "\n", "\r\n")).knowing("correct horse"))
	fixtureWith(t, f.key.knowing("correct horse"))
}

func TestKeychain(t *testing.T) {
	f := newFixture(t)
	inClear := f.keyText()
	keyring.MockInitWithError(errors.New("it is locked"))
	unchanged := f.unchanged()
	err := f.opens(f.key).Protect(Protection{Keeping: InKeychain})
	keyring.MockInit()
	refused(t, err, problem.NotConfigured, "it is locked")
	unchanged()

	check(t, f.opens(f.key).Protect(Protection{Keeping: InKeychain}))
	pointer := f.keyText()
	if strings.Contains(pointer, "AGE-SECRET-KEY") {
		t.Fatal("the key is still in the file")
	}
	check(t, f.opens(f.key).Protect(Protection{Keeping: InFile}))
	if f.keyText() != inClear {
		t.Error("the key came back changed")
	}
	_, err = Open(f.memory, keyOf(t, pointer))
	refused(t, err, problem.NotConfigured, "the keychain has no entry key_")
}

func TestAStoppedRotationWeakensNoProtection(t *testing.T) {
	for stop := 1; stop <= 2; stop++ { // the old key is copied, and then the new one written
		f := newFixture(t)
		key := f.key.knowing("correct horse")
		r, done := f.rotation(), 0
		r.Protection = passphrase("correct horse")
		r.step = func() error {
			if done++; done == stop {
				return errors.New("crash")
			}
			return nil
		}
		refused(t, f.opens(key).Rotate(r), problem.Internal, "nothing is lost")
		if stop == 1 {
			check(t, f.opens(key).Protect(r.Protection))
		} else {
			check(t, f.opens(key).Rotate(f.rotation()))
		}
		for path, text := range contents(t, filepath.Dir(key.File)) {
			if _, err := Open(f.memory, keyOf(t, text)); err == nil {
				t.Errorf("after write %d, %s opens the vault without the passphrase", stop, path)
			}
		}
	}
}
