package importer

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/tool"
)

// What JSON5's reader is given is never nested deeper than the limit, whatever its strings and comments hold.
func FuzzSettings(f *testing.F) {
	f.Add(`'\']', "]", /* ] */ // ]` + "\n")
	f.Add("/**0/")
	f.Add(`/*/ " */ {'[': "\\"},`)
	f.Fuzz(func(t *testing.T, before string) {
		if len(before) > 100 || strings.Contains(before, "deep") {
			return
		}
		within := func(depth int) string {
			return "[" + before + strings.Repeat("[", depth) + "'deep'" + strings.Repeat("]", depth) + "]"
		}
		shallow, err := decodeJSON5(within(1))
		if list, _ := shallow.([]any); err != nil || len(list) == 0 || !reflect.DeepEqual(list[len(list)-1], []any{"deep"}) {
			return
		}
		_, fits := decodeJSON5(within(tool.MaxNesting - 1))
		if _, over := decodeJSON5(within(tool.MaxNesting)); fits != nil || over == nil {
			t.Fatalf("at the limit: %v; past it: %v", fits, over)
		}
	})
}

// Whatever an export holds, each message comes in once, after one that came before it, and can be saved.
func FuzzExports(f *testing.F) {
	f.Add(uint8(0), `{"conversations": [{"id":"c","title":"T","create_time":1700000000.5,"current_node":"b","mapping":{"a":{"parent":"b","message":{"author":{"role":"user"},"create_time":1e13,"content":{"content_type":"text","parts":["hi \ud83d",{"content_type":"image_asset_pointer","asset_pointer":"x/file-1"}]}}},"b":{"parent":"a","message":{"author":{"role":"tool"},"content":{"content_type":"thoughts","thoughts":[{"summary":"s"}]}}},"c":{"parent":"a","message":{"content":"again"}}}}]}`)
	f.Add(uint8(1), `[{"uuid":"c","name":"T","created_at":"2024-01-01T00:00:00Z","chat_messages":[{"uuid":"a","sender":"human","text":"hi"},{"uuid":"a","content":[{"type":"tool_use","name":"n","input":{}},{"type":"text","text":"t"}]}]},{"uuid":"p","name":"../P","docs":[{"filename":"d","content":"x"}]},{"account_uuid":"u","memory_files":[{"path":"/a/../b","content":"m"}]}]`)
	f.Add(uint8(2), `{"type":"session","id":"s","timestamp":1700000000000}`+"\n"+`{"type":"message","id":"a","parentId":null,"message":{"role":"user","content":"hi"}}`+"\n"+`{"type":"leaf","targetId":"a"}`+"\n"+`{"type":"compaction","summary":"s"}`)
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		dir, source := t.TempDir(), []string{ChatGPT, Claude, OpenClaw}[which%3]
		files := fstest.MapFS{"conversations.json": {Data: []byte(text)}}
		if source == OpenClaw {
			files = fstest.MapFS{"openclaw.json": {Data: []byte("{}")}, "agents/main/sessions/s.jsonl": {Data: []byte(text)}}
		}
		m, err := memory.Create(filepath.Join(dir, "memory"), func(*memory.Memory) error { return nil })
		if err = cmp.Or(err, os.CopyFS(filepath.Join(dir, "export"), files)); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = m.Close() }()
		save := func(c Conversation) (Added, error) {
			seen := map[string]bool{"": true}
			for _, chain := range c.Chains {
				if !seen[chain.After] || !id.Valid("conv", c.ID) {
					t.Fatalf("a branch of %s follows %s, which has not come", c.ID, chain.After)
				}
				for _, message := range chain.Messages {
					if _, err := json.Marshal(message, jsontext.AllowInvalidUTF8(true)); err != nil || seen[message.ID] || !id.Valid("msg", message.ID) {
						t.Fatalf("%+v: %v", message, err)
					}
					seen[message.ID] = true
				}
			}
			return Added{}, nil
		}
		install := func(context.Context, format.Bundle, string, string) (bool, error) { return false, nil }
		_, err = Run(t.Context(), Config{Memory: m, Save: save, Install: install, Emit: func(event.Event) {}}, Request{Source: source, Path: filepath.Join(dir, "export")})
		if err != nil && !strings.HasSuffix(err.Error(), "nothing was imported") {
			t.Fatalf("it stopped half way: %v", err)
		}
	})
}
