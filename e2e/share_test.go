package e2e

import (
	"encoding/base64"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/model/modeltest"
)

var shareCases = flag.Int("share-cases", 4, "how many Memories the property test of sharing makes")

func (o *owner) copyIn(file string) store.Tree {
	return must(store.Unzip([]byte(o.read("../" + file))))
}

func asUTF16(text string) string {
	data := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestASharedCopyHoldsNoneOfTheOwnersDataAndWorksElsewhere(t *testing.T) {
	t.Parallel()
	for seed := range *shareCases {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 8))
			// A mark is plain words, so that no pattern for secrets takes it for one.
			var marks []string
			mark := func() string {
				marks = append(marks, "marked"+strings.Map(func(r rune) rune { return 'a' + r - '0' }, fmt.Sprint(1e9+random.IntN(1e9))))
				return marks[len(marks)-1]
			}
			some := func(most int, do func(file string)) {
				for range 1 + random.IntN(most) {
					do([]string{"", "skills/table/", "skills/table/references/", ".hidden/", "a b/é/"}[random.IntN(5)] + fmt.Sprint(random.Uint32()) + []string{".md", ".json", ""}[random.IntN(3)])
				}
			}
			const definition, work = "agents/tides/definition/", "agents/tides/work/"
			o, folder := newOwner(t, modeltest.InOrder(modeltest.Say(mark()))), mark()
			for name, text := range tides("1.0.0", `{"id": "sea.tides", "needs": [`+readsNotes+`]}`) {
				o.write("../"+folder+"/"+name, text)
			}
			o.ok("agent", "install", folder+"/tides", "--grant")
			o.ok("ask", "--agent", "tides", mark())
			connection, key := mark(), mark()
			o.write("../bank.json", bankDescription)
			o.startWith(key, "tool", "add", connection, "--openapi", "bank.json", "--url", newWebsite(t, http.NotFound).url+"/"+mark(), "--key-stdin").exits(0)
			o.ok("grant", "tides", "external:"+connection, "--level", "full")

			some(5, func(file string) { o.write(work+mark()+file, mark()) })
			some(2, func(file string) { o.write("agents/tides/data/"+file, mark()); o.write("files/notes/"+file, mark()) })
			o.write(work+"chosen/plan.md", "The plan.")
			o.write(work+"chosen/beside.md", mark())
			o.ok("memory", "level", work+"chosen/plan.md", "shareable")
			// All of these are in the definition itself.
			var planted []string
			plant := func(file, text string) { o.write(definition+file, text); planted = append(planted, file) }
			some(4, func(file string) {
				plant(file, []string{"Use " + key + ".", asUTF16("key " + key), "\x00\xff" + key, `{"k":"` + modelKey + `"} ` + mark()}[random.IntN(4)])
			})
			some(1, func(file string) { plant(file, mark()); o.ok("memory", "level", definition+file, "private") })
			some(1, func(file string) { plant(file, mark()+" ghp_"+strings.Repeat("a1", 18)) })
			some(1, func(file string) {
				o.callAs("owner", "memory_write", fmt.Sprintf(`{"path": %q, "content": %q}`, definition+file, mark())).exits(0)
				planted = append(planted, file)
			})
			must(0, os.Symlink(planted[len(planted)-1], filepath.Join(o.memory, definition, "alias.md")))
			plant(".env", "A="+mark())
			o.write(definition+".git/config", mark())
			must(0, os.Symlink([]string{"../work", "../work/chosen/beside.md", o.memory + "/files"}[random.IntN(3)], filepath.Join(o.memory, definition, "link")))

			shared := result[install.Copy](o, "agent", "share", "tides", "copy.zip", "--work", "chosen")
			contains(t, fmt.Sprint(shared.LeftOut), append(planted, "link", "alias.md", "beside.md", "files of its work")...)
			tree := o.copyIn("copy.zip")
			equal(t, "the copy", strings.Join(shared.Files, " "), "AGENTS.md "+format.WorkDir+"/chosen/plan.md plugin.json skills/table/SKILL.md")
			all := o.read("../copy.zip") + string(must(base64.RawURLEncoding.DecodeString(strings.Split(tree.Text(format.SignatureFile), ".")[1])))
			for name, f := range tree {
				all += name + string(f.Data) + tree.Text(name)
			}
			for _, private := range append(marks, modelKey, o.home, "act_", "ins_") {
				equal(t, "the copy holds "+private, strings.Contains(all, private), false)
			}

			other := newOwner(t, modeltest.Steps(modeltest.Call{Name: "skill_load", Arguments: `{"name": "table"}`}, modeltest.Call{Name: "memory_read", Arguments: `{"path": "files/notes/boat.md"}`}))
			other.write("files/notes/boat.md", "The Puffin")
			in := result[install.Inspection](other, "agent", "install", o.home+"/copy.zip", "--yes")
			equal(t, "its provenance", fmt.Sprint(in.ID, in.Signature.Key, in.Signature.Yours, in.Signature.From[0].Edited), fmt.Sprint("sea.tides", shared.Key, false, true))
			equal(t, "it reads before it is granted", strings.Contains(other.ok("ask", "--agent", "tides", "My boat?"), "Puffin"), false)
			other.ok("agent", "grant", "tides")
			contains(t, other.ok("ask", "--agent", "tides", "My boat?")+other.lastRequest()+other.read(work+"chosen/plan.md"), "Puffin", "Read the table.", "The plan.")
		})
	}
}

func TestASignatureIsVerifiedAndAnotherSignerNeedsADecision(t *testing.T) {
	t.Parallel()
	author, stranger, o := newOwner(t, nil), newOwner(t, nil), newOwner(t, nil)
	author.ok("agent", "new", "tides")
	author.ok("agent", "share", "tides", "copy.zip")
	author.start("agent", "inspect", "copy.zip").exits(0, "valid, and yours")
	author.start("agent", "share", "tides", "key").exits(1, "is not a shared agent")
	for cause, change := range map[string]func(store.Tree){
		"changed after it was shared": func(t store.Tree) { t.SetText("skills/x/SKILL.md", "More.") },
		"signature is not valid": func(t store.Tree) {
			parts := strings.Split(t.Text(format.SignatureFile), ".")
			t.SetText(format.SignatureFile, parts[0]+".e30."+parts[2])
		},
	} {
		tree := author.copyIn("copy.zip")
		change(tree)
		o.download(exportFiles{"changed.zip": string(must(tree.Zip()))})
		o.start("agent", "install", "changed.zip").exits(2, cause)
	}
	o.start("agent", "install", author.home+"/copy.zip").exits(0, "which is new here")

	author.write(tidesInstructions, "Second.\nMy key is "+"sk-"+strings.Repeat("Ab1", 10))
	author.start("agent", "share", "tides", "copy.zip").exits(1, "line 2 looks like a secret")
	author.ok("agent", "share", "tides", "copy.zip", "--not-secret", "AGENTS.md")
	o.ok("agent", "update", "tides")

	stranger.ok("agent", "install", author.home+"/copy.zip")
	stranger.write(tidesInstructions, "Third.")
	stranger.ok("agent", "share", "tides", "copy.zip")
	o.start("agent", "update", "tides", stranger.home+"/copy.zip", "--yes").exits(1, "not signed with the key")
	o.start("agent", "inspect", stranger.home+"/copy.zip").exits(0, "Before that", "then edited")
}
