package vault

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

const (
	secret = "sk-live-4fQ9xTz2Lm8Vb7Kd"
	shop   = "https://shop.example"
)

// fixture is a Memory whose vault holds the secrets "a" and "b".
type fixture struct {
	t        *testing.T
	memory   *memory.Memory
	key      Key
	recovery string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func create(m *memory.Memory, key Key) (recoveryKey string, err error) {
	_, recoveryKey, err = Create(m, key)
	return recoveryKey, err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, code problem.Code, phrase string) {
	t.Helper()
	if !problem.Is(err, code) || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got %v, want %s with %q", err, code, phrase)
	}
}

func emptyMemory(t *testing.T) *memory.Memory {
	m := must(memory.Create(filepath.Join(t.TempDir(), "memory"), func(*memory.Memory) error { return nil }))
	t.Cleanup(func() { check(t, m.Close()) })
	return m
}

func newFixture(t *testing.T) *fixture {
	return fixtureWith(t, Key{File: filepath.Join(t.TempDir(), "config", "key")})
}

func fixtureWith(t *testing.T, key Key) *fixture {
	f := &fixture{t: t, memory: emptyMemory(t), key: key}
	f.recovery = must(create(f.memory, key))
	v := must(Open(f.memory, key))
	check(t, errors.Join(v.Put("a", shop, secret), v.Put("b", shop, secret)))
	return f
}

// opens fails unless the key reads both secrets.
func (f *fixture) opens(key Key) *Vault {
	f.t.Helper()
	v, err := Open(f.memory, key)
	check(f.t, err)
	for _, name := range []string{"a", "b"} {
		var got string
		if check(f.t, v.Get(name, shop, &got)); got != secret {
			f.t.Fatalf("the secret %s is %q", name, got)
		}
	}
	return v
}

func keyOf(t *testing.T, text string) Key {
	file := filepath.Join(t.TempDir(), "key")
	check(t, os.WriteFile(file, []byte(text), 0o600))
	return Key{File: file}
}

func contents(t *testing.T, dirs ...string) map[string]string {
	files := map[string]string{}
	for _, dir := range dirs {
		check(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				files[path] = string(must(os.ReadFile(path)))
			}
			return err
		}))
	}
	return files
}

// unchanged returns a check that no file of the Memory or beside the key has changed since.
func (f *fixture) unchanged() func() {
	dirs := []string{f.memory.Dir, filepath.Dir(f.key.File)}
	before := contents(f.t, dirs...)
	return func() {
		f.t.Helper()
		if !maps.Equal(before, contents(f.t, dirs...)) {
			f.t.Fatal("a file was changed")
		}
	}
}

func TestNothingIsStoredInTheClear(t *testing.T) {
	f := newFixture(t)
	for path, text := range contents(t, f.memory.Dir) {
		if strings.Contains(text, secret) || strings.Contains(text, "AGE-SECRET-KEY") || strings.Contains(text, shop) {
			t.Errorf("%s holds %q", path, text)
		}
	}
	if mode := must(os.Stat(f.key.File)).Mode().Perm(); mode != 0o600 {
		t.Errorf("the key file has mode %v", mode)
	}
	if strings.Contains(string(must(os.ReadFile(f.key.File))), f.recovery) {
		t.Error("the recovery key was stored")
	}
}

func TestWrongOrMissingKeyChangesNothing(t *testing.T) {
	f := newFixture(t)
	defer f.unchanged()()
	mistyped := f.recovery[:30] + "B" + f.recovery[31:]
	for phrase, keys := range map[string][]Key{
		"does not open this Memory": {keyOf(t, must(age.GenerateX25519Identity()).String())},
		"there is no key at":        {{File: f.key.File + "-absent"}},
		"cannot read the key":       {{File: t.TempDir()}},
		"does not hold an age key":  {keyOf(t, ""), keyOf(t, "# nothing\n"), keyOf(t, mistyped), keyOf(t, f.recovery[:60])},
	} {
		for _, key := range keys {
			_, err := Open(f.memory, key)
			refused(t, err, problem.NotConfigured, phrase)
			if strings.Contains(err.Error(), f.recovery[35:55]) {
				t.Errorf("the error quotes the key: %v", err)
			}
		}
	}
}

func TestRecoveryKeyOpensAsPeopleTypeIt(t *testing.T) {
	f := newFixture(t)
	r := f.recovery
	utf16 := "\xff\xfe" + strings.Join(strings.Split(r+"\r\n", ""), "\x00") + "\x00"
	for _, text := range []string{
		r, "  " + r + " \r\n\r\n", "\ufeff" + r, strings.ToLower(r), "# my key\n" + r + "\n", utf16,
		r[:16] + " " + r[16:30] + " " + r[30:50] + "\u00a0" + r[50:],
	} {
		f.opens(keyOf(t, text))
	}
}

func TestSecretIsBoundToNameAndDestination(t *testing.T) {
	f := newFixture(t)
	v := f.opens(f.key)
	var got string
	refused(t, v.Get("a", "https://evil.example", &got), problem.NotConfigured, "will not be sent")
	check(t, f.memory.Rename(fileOf("a"), fileOf("c")))
	refused(t, v.Get("c", shop, &got), problem.Damaged, "vault/secrets/c.age")
	if err := v.Get("a", shop, &got); !errors.Is(err, ErrAbsent) || got != "" {
		t.Fatalf("got %q, %v", got, err)
	}
	count, err := v.Verify()
	if refused(t, err, problem.Damaged, "c.age"); count != 1 {
		t.Errorf("%d secrets opened", count)
	}
}

func TestDamageIsNamedAndNeverQuoted(t *testing.T) {
	f := newFixture(t)
	v := f.opens(f.key)
	sealed := must(f.memory.ReadFile(fileOf("a")))
	for _, data := range [][]byte{nil, sealed[:len(sealed)-1], []byte(secret + "\n"), must(newFixture(t).memory.ReadFile(fileOf("a")))} {
		check(t, f.memory.WriteFile(fileOf("a"), data))
		err := v.Get("a", shop, new(string))
		if refused(t, err, problem.Damaged, "a.age"); strings.Contains(err.Error(), secret[:12]) {
			t.Errorf("the error quotes the file: %v", err)
		}
	}
	check(t, f.memory.WriteFile(keyName, []byte("junk")))
	_, err := Open(f.memory, f.key)
	refused(t, err, problem.Damaged, keyName)
	check(t, f.memory.Remove(keyName))
	_, err = Open(f.memory, f.key)
	refused(t, err, problem.Damaged, "is missing")
}

func TestNameCannotReachTheVaultsKey(t *testing.T) {
	f := newFixture(t)
	defer f.unchanged()()
	v := f.opens(f.key)
	for _, err := range []error{v.Delete("../key"), v.Put("../key", shop, secret), v.Get("../key", shop, new(string))} {
		refused(t, err, problem.Invalid, "cannot name a secret")
	}
}

func TestKeyInsideTheMemoryIsRefused(t *testing.T) {
	m := emptyMemory(t)
	link := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(m.Dir, link))
	for _, file := range []string{filepath.Join(m.Dir, "key"), filepath.Join(m.Dir, "new", "dir", "key"), filepath.Join(link, "key")} {
		_, err := create(m, Key{File: file})
		refused(t, err, problem.Invalid, "inside the Memory")
	}
	must(create(m, Key{File: m.Dir + "-key"}))
}

func TestCreateNeverReplacesAKeyFile(t *testing.T) {
	key := Key{File: filepath.Join(t.TempDir(), "key")}
	memories := []*memory.Memory{emptyMemory(t), emptyMemory(t), emptyMemory(t)}
	var creating sync.WaitGroup
	for _, m := range memories {
		creating.Go(func() { must(create(m, key)) })
	}
	creating.Wait()
	derived := map[string]bool{}
	for _, m := range memories {
		v := must(Open(m, key))
		derived[string(must(v.Derive("x")))], derived[string(must(v.Derive("y")))] = true, true
	}
	if len(derived) != 6 {
		t.Errorf("only %d of 6 derived keys differ", len(derived))
	}

	notes := keyOf(t, "my notes")
	_, err := create(emptyMemory(t), notes)
	refused(t, err, problem.NotConfigured, "does not hold an age key")
	if !bytes.Equal(must(os.ReadFile(notes.File)), []byte("my notes")) {
		t.Error("the file was replaced")
	}
}

func BenchmarkOpen(b *testing.B) {
	key := Key{File: filepath.Join(b.TempDir(), "key")}
	m := must(memory.Create(filepath.Join(b.TempDir(), "memory"), func(m *memory.Memory) error {
		_, err := create(m, key)
		return err
	}))
	for b.Loop() {
		must(Open(m, key))
	}
}
