package memory

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/id"
)

func TestAPurgeSparesNamesThatOnlyLookAlike(t *testing.T) {
	m := newMemory(t)
	byHand(t, m, "files/probe", "")
	if _, err := m.Stat("files/PROBE"); err == nil {
		t.Skip("this disk ignores case")
	}
	for name, text := range map[string]string{"files/a/x": "secret one", "files/a/gone": "secret two", "files/A/x": "twin", "files/ab": "neighbour"} {
		for range 2 {
			_, err := m.AppendText(at(name), text, Author{})
			ok(t, err)
		}
	}
	_, err := m.Delete(at("files/a/gone"), Author{})
	ok(t, err)
	purged, err := m.Purge("files/a")
	if ok(t, err); purged.Files != 1 || purged.Versions != 5 {
		t.Errorf("%+v", purged)
	}
	ok(t, m.walk(".", func(name string, _ fs.DirEntry) (bool, error) {
		if text, _ := os.ReadFile(m.Dir + "/" + name); strings.Contains(string(text), "secret") || strings.Contains(string(text), "files/a/") {
			t.Errorf("%s holds %q", name, text)
		}
		return true, nil
	}))
	for _, name := range []string{"files/A/x", "files/ab"} {
		version, err := m.Previous(at(name))
		ok(t, err)
		_, err = m.Restore(at(name), version, Author{})
		ok(t, err)
	}
}

func TestQuotesAreFoundInAnyScriptAndInsideSentences(t *testing.T) {
	m := newMemory(t)
	byHand(t, m, "files/n.md", "\ufeff# Notes\r\nPIN is 4821\r\n保险箱的钥匙在蓝色花瓶下面，备用的在车库\r\nShe said \"the lease on the harbour flat ends in March, and nobody knows yet\".\r\n")
	var want []string
	for text, quotes := range map[string]bool{
		"Your PIN is 4821, I think": true, "对，钥匙在蓝色花瓶下面，备用的在车库": true, "so the harbour flat ends in March, and nobody knows yet?": true,
		"see files/n.md": true, "# Notes": false, "the lease on a car": false,
	} {
		conversationID := id.New("conv")
		ok(t, m.Append("conversations/"+conversationID+".jsonl", map[string]string{"text": text}))
		if quotes {
			want = append(want, conversationID)
		}
	}
	slices.Sort(want)
	got, err := m.QuotesOf("files/n.md")
	if ok(t, err); fmt.Sprint(got.Conversations) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got.Conversations, want)
	}
}
