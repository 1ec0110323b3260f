package vault

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"filippo.io/age"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
)

const keyAdvice = "name this Memory's key, or a file that holds its recovery key, with --key-file or SATCHEL_KEY_FILE"

func readKeys(file string) ([]age.Identity, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New(problem.NotConfigured, "there is no key at %s; %s", file, keyAdvice)
	}
	if err != nil {
		return nil, problem.New(problem.NotConfigured, "cannot read the key: %w; %s", err, keyAdvice)
	}
	// A recovery key is pasted or typed by hand: forgive spaces and case.
	lines := bytes.Split(bytes.ToUpper(memory.Text(data)), []byte("\n"))
	for i := range lines {
		lines[i] = bytes.TrimSpace(lines[i])
	}
	keys, err := age.ParseIdentities(bytes.NewReader(bytes.Join(lines, []byte("\n"))))
	if err != nil { // age's error may quote the file
		return nil, problem.New(problem.NotConfigured, "%s does not hold an age key (a line that starts with AGE-SECRET-KEY-1); %s", file, keyAdvice)
	}
	return keys, nil
}

// ensureKey returns the key in file, and makes one only if the file is absent:
// an existing key may be the only way into another Memory.
func ensureKey(m *memory.Memory, file string) (*age.X25519Identity, error) {
	if inside(m.Dir, file) {
		return nil, problem.New(problem.Invalid, "the key %s would be inside the Memory, so any copy of the folder would open the vault; choose a --key-file outside it", file)
	}
	if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
		key, err := age.GenerateX25519Identity()
		if err != nil {
			return nil, err
		}
		return key, memory.WriteOutside(file, []byte("# The key to your satchel vault. Keep it out of the Memory folder.\n"+key.String()+"\n"))
	}
	keys, err := readKeys(file)
	if err != nil {
		return nil, err
	}
	key, ok := keys[0].(*age.X25519Identity)
	if !ok {
		return nil, problem.New(problem.NotConfigured, "%s holds a kind of age key that satchel cannot seal to; name an X25519 key, or a file that does not exist yet", file)
	}
	return key, nil
}

// inside reports whether file, which may not exist yet, is below dir.
func inside(dir, file string) bool {
	file, _ = filepath.Abs(file)
	for ; file != filepath.Dir(file); file = filepath.Dir(file) {
		if resolved, err := filepath.EvalSymlinks(file); err == nil {
			rel, err := filepath.Rel(dir, resolved)
			return err == nil && filepath.IsLocal(rel)
		}
	}
	return false
}
