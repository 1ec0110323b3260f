package vault

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/plugin"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

const (
	keyAdvice  = "name this Memory's key with --key-file or SATCHEL_KEY_FILE, or run `satchel key recover` with its recovery key"
	maxKeyFile = 64 << 10

	pluginPrefix = "AGE-PLUGIN-"
)

// Key says where the owner's key is. The file alone says how the key is kept,
// so nothing in a Memory can choose which program runs or what is asked.
type Key struct {
	File string
	Prompts
}

// Prompts is how a key reaches its owner. With none, a key that needs one fails.
type Prompts struct {
	// Passphrase returns the passphrase of a key file.
	Passphrase func(file string) (string, error)
	// Plugin answers an age plugin that wants a PIN or a touch.
	Plugin plugin.ClientUI
}

// ownerKey is the contents of a key file, unlocked.
type ownerKey struct {
	file string
	kept Keeping
	// stored is the file's bytes, and lines the identities that they hold.
	stored     []byte
	lines      []string
	identities []age.Identity
	passphrase string
	// replacedBy is the key that the owner named, if this is an earlier one.
	replacedBy *ownerKey
}

func readKeyFile(file string) (data []byte, err error) {
	f, err := os.Open(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New(problem.NotConfigured, "there is no key at %s; %s", file, keyAdvice)
	}
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, maxKeyFile))
	}
	if err != nil {
		return nil, problem.New(problem.NotConfigured, "cannot read the key: %w; %s", err, keyAdvice)
	}
	return data, nil
}

// read unlocks the key in a file.
func (p Prompts) read(file string) (*ownerKey, error) {
	stored, err := readKeyFile(file)
	if err != nil {
		return nil, err
	}
	k := &ownerKey{file: file, stored: stored, kept: keepingOf(stored)}
	text := stored
	switch k.kept {
	case WithPassphrase:
		text, k.passphrase, err = p.unwrap(file, stored)
	case InKeychain:
		text, err = fromKeychain(file, stored)
	}
	if err != nil {
		return nil, err
	}
	if !p.parse(k, text) {
		return nil, problem.New(problem.NotConfigured, "%s does not hold an age key (a line that starts with AGE-SECRET-KEY-1), or it has a typing mistake; %s", file, keyAdvice)
	}
	return k, nil
}

// keyLines returns what is neither blank nor a comment. A recovery key is
// pasted or typed by hand, so spaces and case are forgiven.
func keyLines(text []byte) (lines []string) {
	for line := range bytes.Lines(memory.Text(text)) {
		if line := strings.ToUpper(strings.Join(strings.Fields(string(line)), "")); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

// parse fills in a key's identities. It returns no error, since age's may quote the key.
func (p Prompts) parse(k *ownerKey, text []byte) bool {
	k.lines = keyLines(text)
	for _, line := range k.lines {
		if strings.HasPrefix(line, pluginPrefix) {
			identity, err := plugin.NewIdentity(line, &p.Plugin)
			if err != nil {
				return false
			}
			k.identities = append(k.identities, identity)
			continue
		}
		identities, err := age.ParseIdentities(strings.NewReader(line))
		if err != nil {
			return false
		}
		k.identities = append(k.identities, identities...)
	}
	return len(k.identities) > 0
}

func newKey(file string) (*ownerKey, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	k := &ownerKey{file: file, kept: InFile, lines: []string{identity.String()}, identities: []age.Identity{identity}}
	k.stored = k.text()
	return k, nil
}

// text is the key as an age identity file.
func (k *ownerKey) text() []byte {
	return []byte("# The key to your satchel vault. Keep it out of the Memory folder.\n" + strings.Join(k.lines, "\n") + "\n")
}

func (k *ownerKey) usesPlugin() bool {
	return slices.ContainsFunc(k.lines, func(line string) bool { return strings.HasPrefix(line, pluginPrefix) })
}

// open unseals vault/key.age.
func (k *ownerKey) open(sealed []byte) ([]byte, error) {
	text, err := decrypt(sealed, k.identities...)
	switch {
	case err == nil:
		return text, nil
	case isWrongKey(err):
		return nil, &wrongKey{problem.New(problem.NotConfigured, "the key in %s does not open this Memory; %s", k.file, keyAdvice)}
	case k.usesPlugin():
		return nil, k.pluginFailed(err)
	}
	return nil, unsealable(keyName, err)
}

// wrongKey is a sound key that belongs to another vault.
type wrongKey struct{ error }

func (e *wrongKey) Unwrap() error { return e.error }

func isWrongKey(err error) bool {
	_, wrong := errors.AsType[*age.NoIdentityMatchError](err)
	return wrong
}

func (k *ownerKey) pluginFailed(err error) error {
	if e, ok := errors.AsType[*plugin.NotFoundError](err); ok {
		return problem.New(problem.NotConfigured, "the key in %s needs the program age-plugin-%s; install it on your PATH, or run `satchel key recover` with the recovery key", k.file, e.Name)
	}
	return problem.New(problem.NotConfigured, "cannot use the key in %s: %w; check its device, and run this at a terminal if it needs a PIN", k.file, err)
}

// seal seals the contents of vault/key.age to this key and a recovery key.
func (k *ownerKey) seal(text []byte, recovery *age.X25519Identity) ([]byte, error) {
	switch identity := k.identities[0].(type) {
	case *age.X25519Identity:
		return encrypt(text, identity.Recipient(), recovery.Recipient())
	case *plugin.Identity:
		sealed, err := encrypt(text, identity.Recipient(), recovery.Recipient())
		if err != nil {
			return nil, k.pluginFailed(err)
		}
		return sealed, nil
	}
	return nil, problem.New(problem.NotConfigured, "%s holds a kind of age key that satchel cannot seal to; name an X25519 key or a plugin's", k.file)
}

// ensure returns the key in the file, and makes one only if the file is absent:
// an existing key may be the only way into another Memory.
func (key Key) ensure(m *memory.Memory) (*ownerKey, error) {
	if err := checkOutside(m, key.File); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(key.File); !errors.Is(err, fs.ErrNotExist) {
		return key.read(key.File)
	}
	// Another init may be making the same file.
	err := withKeyFile(key.File, func(file string, old []byte) error {
		k, err := newKey(file)
		if err != nil || old != nil {
			return err
		}
		return memory.WriteOutside(file, k.stored)
	})
	if err != nil {
		return nil, err
	}
	return key.read(key.File)
}

// checkOutside refuses a key file, which may not exist yet, that is below the Memory.
func checkOutside(m *memory.Memory, file string) error {
	at, _ := filepath.Abs(file)
	for ; at != filepath.Dir(at); at = filepath.Dir(at) {
		if resolved, err := filepath.EvalSymlinks(at); err == nil {
			if rel, err := filepath.Rel(m.Dir, resolved); err == nil && filepath.IsLocal(rel) {
				return problem.New(problem.Invalid, "the key %s would be inside the Memory, so any copy of the folder would open the vault; choose a --key-file outside it", file)
			}
			break
		}
	}
	return nil
}
