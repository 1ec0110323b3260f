package search

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still choose another
	os.Exit(m.Run())
}

type rig struct {
	*Index
	t        *testing.T
	dir      string
	withheld []string
}

func newRig(t *testing.T, follow bool) *rig {
	m, err := memory.Create(filepath.Join(t.TempDir(), "a ?#% b"), func(*memory.Memory) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, dir: m.Dir}
	r.Index = Open(Config{
		Memory: m, Log: slog.New(slog.DiscardHandler), Embedder: func() (*model.Model, error) { return nil, nil },
		Withheld: func() (func(string) bool, error) {
			return func(name string) bool { return slices.Contains(r.withheld, name) }, nil
		},
	})
	if follow {
		r.Follow()
	}
	t.Cleanup(func() { r.check(errors.Join(r.Close(), m.Close())) })
	return r
}

// bothWays runs a test as a single command searches, and as a server does.
func bothWays(t *testing.T, test func(*testing.T, *rig)) {
	for _, follow := range []bool{false, true} {
		t.Run(fmt.Sprint("follow=", follow), func(t *testing.T) { test(t, newRig(t, follow)) })
	}
}

func (r *rig) check(err error) {
	if r.t.Helper(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) at(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, text string) {
	r.check(errors.Join(os.MkdirAll(filepath.Dir(r.at(name)), 0o700), os.WriteFile(r.at(name), []byte(text), 0o600)))
}

func everything(string, string) bool { return true }

func (r *rig) hits(text string) []Hit {
	r.t.Helper()
	results, err := r.Search(r.t.Context(), Query{Text: text, Limit: 10, MayRead: everything})
	r.check(err)
	return results.Hits
}

func (r *rig) finds(text string, want ...string) {
	r.t.Helper()
	var got []string
	for _, hit := range r.hits(text) {
		got = append(got, hit.Path)
	}
	if !slices.Equal(slices.Compact(got), want) {
		r.t.Errorf("%q finds %q, want %q", text, got, want)
	}
}

// cached reports whether any file in cache/ holds some text.
func (r *rig) cached(text string) bool {
	names, _ := filepath.Glob(strings.ReplaceAll(r.at("cache/search/*"), "?", `\?`))
	return slices.ContainsFunc(names, func(name string) bool {
		data, err := os.ReadFile(name)
		r.check(err)
		return bytes.Contains(data, []byte(text))
	})
}

func TestQuestionsInAnyScript(t *testing.T) {
	r := newRig(t, true)
	notes := [][3]string{
		{"en", "I left the spare keys with the neighbours.", "Where did I leave my key?"},
		{"fr", "Rendez-vous au café de l’Opéra.", "CAFE opera"},
		{"nfd", "Cre\u0300me bru\u0302le\u0301e", "crème"},
		{"de", "Die Hauptstraße ist gesperrt.", "hauptstrasse"},
		{"pl", "Pociąg do Łodzi", "lodzi"},
		{"ru", "Паспорт лежит в ящике.", "номер паспорта"},
		{"ar", "مُحَمَّد", "محمد"},
		{"hi", "मेरी किताब मेज़ पर है", "किताब"},
		{"zh", "我的护照放在书房的抽屉里。", "护照在哪里？"},
		{"zh1", "邻居家养了一只猫。", "猫"},
		{"tokyo", "来週は東京へ出張します。", "東京"},
		{"kyoto", "京都の東にある寺。", "京都"},
		{"kana", "コーヒーを買う", "ｺｰﾋｰ"},
		{"ko", "여권은 서랍에 있다", "여권"},
		{"th", "หนังสือเดินทางอยู่ในลิ้นชัก", "ลิ้นชัก"},
		{"mixed", "新しいiPhoneです", "iphone"},
		{"emoji", "birthday 🎂", "🎂"},
		{"filler", "To be, or not to be", "to be"},
		{"bom", "\ufeffwindmill\r\n", "windmill"},
		{"utf16", "\xff\xfeo\x00t\x00t\x00e\x00r\x00", "otter"},
		{"Tax return 2026", "Sent by post.", "tax"},
	}
	for _, n := range notes {
		r.write("files/"+n[0]+".md", n[1])
	}
	for _, n := range notes {
		if hits := r.hits(n[2]); len(hits) == 0 || hits[0].Path != "files/"+n[0]+".md" {
			t.Errorf("%q finds %+v, want %s first", n[2], hits, n[0])
		}
	}
}

func TestWhatIsTypedStaysText(t *testing.T) {
	r := newRig(t, true)
	r.write("files/a.md", "lantern")
	r.write("files/b.md", "not near")
	for _, text := range []string{`"lantern`, `-lantern`, `^lantern*`, `text:lantern`, `(lantern`, `lantern AND zebra`, "lantern\x00\xff", `'); DROP TABLE words; -- lantern`} {
		r.finds(text, "files/a.md")
	}
	r.finds("NOT NEAR", "files/b.md")
	r.finds(`"*"`)
	r.config.Log = nil // a failed statement would be logged
	rapid.Check(t, func(t *rapid.T) {
		text := "lantern " + rapid.StringN(0, 40, -1).Draw(t, "text")
		if results, err := r.Search(context.Background(), Query{Text: text, Limit: 10, MayRead: everything}); err != nil || len(results.Hits) == 0 {
			t.Fatal(results, err)
		}
	})
}

func TestPassagesKeepAllTheTextAndStaySmall(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "\n\n", "# ", "#", "\n## Title\n", ". ", " ", "word", "語。", strings.Repeat("語", 150), strings.Repeat("x", 300)})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 80).Draw(t, "pieces"), "")
		var joined string
		for _, p := range cut(nil, text, passage{}) {
			if joined += p.text; p.text == "" || len(p.text) > passageSize || !utf8.ValidString(p.text) {
				t.Fatalf("a passage is %q", p.text)
			}
		}
		if strings.Join(strings.Fields(joined), "") != strings.Join(strings.Fields(text), "") {
			t.Fatalf("got %q", joined)
		}
	})
}

func TestThePassageThatAnswersComesFirst(t *testing.T) {
	r := newRig(t, false)
	padding := strings.Repeat("Nothing much happened that day. ", 40)
	r.write("files/journal.md", "# Car\n\n"+padding+"The code is 1111.\n\n# Locker\n\n"+padding+"The code is 7741.\n\n# Garden\n\n"+padding)
	if hit := r.hits("what is the locker's code?")[0]; hit.Section != "Locker" || !strings.Contains(hit.Snippet, "7741") {
		t.Errorf("%+v", hit)
	}
}

func TestOutsideEditsAreSeenAtOnce(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.finds("heron")
		r.write("files/a.md", "heron")
		r.finds("heron", "files/a.md")

		before, err := os.Stat(r.at("files/a.md"))
		r.check(err)
		r.write("files/a.md", "egret")
		r.check(os.Chtimes(r.at("files/a.md"), before.ModTime(), before.ModTime()))
		r.finds("heron")
		r.finds("egret", "files/a.md")

		r.write("agents/scout/work/deep/.b.swp", "stork")
		r.write("agents/scout/definition/AGENTS.md", "stork")
		r.write("agents/scout/work/results/1.txt", "stork")
		r.write("protected/c.md", "stork")
		r.check(os.Symlink("../protected/c.md", r.at("files/c.md")))
		r.finds("stork")
		r.check(os.Rename(r.at("agents/scout/work/deep/.b.swp"), r.at("agents/scout/work/deep/b.md")))
		r.finds("stork", "agents/scout/work/deep/b.md")
		r.check(os.Rename(r.at("agents/scout/work/deep"), r.at("files/moved")))
		r.finds("stork", "files/moved/b.md")
		r.check(os.Remove(r.at("files/moved/b.md")))
		r.finds("stork")
	})
}

func TestNoHistoryOrDamageOfTheIndexChangesAResult(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(1, 1))
		for step := range 200 {
			name, text := fmt.Sprintf("files/%d.md", random.IntN(40)), ""
			for range random.IntN(400) {
				text += fmt.Sprintf("w%d ", random.IntN(1+random.IntN(300)))
			}
			if r.write(name, text); step%7 == 0 {
				r.check(os.Remove(r.at(name)))
			}
			if step%10 == 0 {
				r.hits("w1")
			}
		}
		all := func() [][]Hit { return [][]Hit{r.hits("w1"), r.hits("w200 w30 w7"), r.hits("w99 w100")} }
		want := all()
		for what, damage := range map[string]func([]byte) []byte{
			"emptied": func([]byte) []byte { return nil },
			"cut":     func(data []byte) []byte { return data[:len(data)/2] },
			"altered": func(data []byte) []byte { return append(bytes.ReplaceAll(data, []byte("w1 "), []byte("zz ")), 0) },
		} {
			data, err := os.ReadFile(r.at("cache/search/index.db"))
			r.check(err)
			if r.write("cache/search/index.db", string(damage(data))); !reflect.DeepEqual(all(), want) {
				t.Errorf("results differ once the index is %s", what)
			}
		}
		r.check(os.RemoveAll(r.at("cache")))
		if r.write("cache", "a file"); !reflect.DeepEqual(all(), want) || len(want[1]) != 10 {
			t.Error("results differ once cache/ is gone")
		}
	})
}

func TestWhatMayNotBeReadTakesNoPlace(t *testing.T) {
	r := newRig(t, false)
	for i := range 30 {
		r.write(fmt.Sprintf("files/private/%d.md", i), "salary salary")
	}
	r.write("files/private/bad.txt", "caf\xe9")
	r.write("files/open.md", "A long note that mentions a salary once, among other things.")
	results, err := r.Search(t.Context(), Query{Text: "salary", Limit: 1, MayRead: func(path, _ string) bool { return !within(path, "files/private") }})
	if err != nil || len(results.Hits) != 1 || results.Hits[0].Path != "files/open.md" || results.Unread != nil {
		t.Errorf("%+v, %v", results, err)
	}
}

func TestForgettingLeavesNoTrace(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		for i := range 100 {
			r.write(fmt.Sprintf("files/%d.md", i), strings.Repeat(fmt.Sprint("plain ", i, " "), 100))
		}
		for _, secret := range []string{"xq7earlier", "zq9current"} {
			r.write("files/vq5folder/a.md", strings.Repeat(secret+" ", 200))
			if r.finds(secret, "files/vq5folder/a.md"); !r.cached(secret[1:]) {
				t.Fatal("the test cannot see the index")
			}
		}
		r.check(errors.Join(os.RemoveAll(r.at("files/vq5folder")), r.Forget([]string{"files/vq5folder/"}, nil)))
		if r.cached("q7earl") || r.cached("q9curr") || r.cached("q5fold") || !r.cached("plain 42") {
			t.Error("cache/ holds forgotten text, or has lost the rest")
		}
		r.finds("zq9current")
		r.finds("42", "files/42.md")
	})
}

func TestForgettingTakesStaleCopiesAndLosesNoNewFile(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		for _, name := range []string{"item", "renamed", "edited", "deleted"} {
			r.write("files/"+name+".md", "zq9secret")
		}
		r.hits("zq9secret")
		r.write("files/edited.md", "heron")
		r.write("files/new.md", "egret")
		r.write("cache/search/index (conflicted copy).db", "zq9secret")
		r.check(errors.Join(os.Remove(r.at("files/deleted.md")), os.Rename(r.at("files/renamed.md"), r.at("files/item2.md"))))
		r.check(r.Forget([]string{"files/item.md", "files/item2.md"}, func() error {
			if r.cached("q9secr") || !r.cached("heron") {
				t.Error("before the items go, cache/ holds their text, or has lost the rest")
			}
			return errors.Join(os.Remove(r.at("files/item.md")), os.Remove(r.at("files/item2.md")))
		}))
		r.finds("zq9secret")
		r.finds("egret", "files/new.md")
	})
}

func TestAnIndexThatCannotBeCheckedIsForgottenWhole(t *testing.T) {
	for what, damage := range map[string]func(*rig){
		"seal":   func(r *rig) { r.write("cache/search/seal", "") },
		"links":  func(r *rig) { r.write("protected/links.json", "[") },
		"levels": func(r *rig) { r.config.Withheld = func() (func(string) bool, error) { return nil, os.ErrInvalid } },
	} {
		r := newRig(t, true)
		r.write("files/a.md", "zq9secret")
		r.finds("zq9secret", "files/a.md")
		damage(r)
		if r.check(r.Forget([]string{"files/a.md"}, nil)); r.cached("q9secr") {
			t.Errorf("with damaged %s, the text stays", what)
		}
	}
}

func TestSourcesAreStoredAsTheyAre(t *testing.T) {
	r := newRig(t, false)
	r.hits("anything")
	text, number := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }), rapid.Int64()
	rapid.Check(t, func(t *rapid.T) {
		want := source{
			id: rapid.Int64Range(0, 2500).Draw(t, "id"), path: "files/" + text.Draw(t, "path"), stamp: stamp{number.Draw(t, "inode"), 1, 2},
			version: "v", agent: "a", origins: text.Draw(t, "origins"), unread: text.Draw(t, "unread"), changed: number.Draw(t, "changed"), size: 3, passages: 4, turn: 5,
		}
		r.check(errors.Join(r.store.exec("REPLACE INTO sources VALUES (?, ?)", want.id, want.pack()), r.store.load()))
		if got := *r.store.byID[want.id]; got != want {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestWhatIsWithheldIsNotIndexed(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		r.withheld = []string{"files/a.md"}
		r.write("files/a.md", "zq9secret")
		if r.finds("zq9secret"); r.cached("q9secr") {
			t.Error("it was indexed")
		}
		r.withheld = nil
		r.finds("zq9secret", "files/a.md")
		r.withheld = []string{"files/a.md"}
		r.finds("zq9secret")
		r.check(r.Close())
		if r.finds("zq9secret"); r.cached("q9secr") {
			t.Error("it stayed in the index")
		}
	})
}
