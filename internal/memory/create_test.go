package memory

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCreateClearsOnlyWhatItLeftUnfinished(t *testing.T) {
	for names, takes := range map[string]bool{
		"lost+found/a":                  true,
		"satchel.json.new vault/a":      true,
		"vault/a":                       false,
		"satchel.json.new files/a":      false,
		"satchel.json.new notes.md":     false,
		"satchel.json.new satchel.json": false,
	} {
		dir := t.TempDir()
		for name := range strings.FieldsSeq(names) {
			ok(t, WriteOutside(filepath.Join(dir, name), nil))
		}
		m, err := Create(dir, func(*Memory) error { return nil })
		if (err == nil) != takes {
			t.Fatalf("with %s: %v", names, err)
		}
		if takes {
			ok(t, m.Close())
		}
		for name := range strings.FieldsSeq(names) {
			if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != (!takes || name == "lost+found/a") {
				t.Errorf("with %s, %s: %v", names, name, err)
			}
		}
	}
}

func TestCreateDoesNotClearWhatAnotherIsMaking(t *testing.T) {
	dir := t.TempDir()
	_, err := Create(dir, func(*Memory) error {
		_, err := Create(dir, func(*Memory) error { return errors.New("the second went ahead") })
		return err
	})
	if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), "another command is making") || len(left) > 0 {
		t.Errorf("%v, leaving %v", err, left)
	}
}
