package action

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/tool"
)

// Whatever follows an intent, the receipt is unknown unless a whole line gives an outcome.
func FuzzReceipts(f *testing.F) {
	const receiptID = "rcp_04wq0000000000000000aa"
	m, err := memory.Create(filepath.Join(f.TempDir(), "memory"), func(m *memory.Memory) error { return m.MakeDir(openReceipts) })
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = m.Close() })
	for _, seed := range []string{`{"tool":"pay","outcome":"done","result":1}` + "\n", `{"tool":"pay","outcome":"failed"`, `{"outcome":"Done"}`, "{}\nnull\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		err := os.WriteFile(filepath.Join(m.Dir, openReceipt(receiptID)), []byte(`{"id":"`+receiptID+`","tool":"pay"}`+"\n"+rest), 0o600)
		r, unread := (&Receipts{memory: m}).Get(receiptID)
		if err != nil || unread != nil {
			t.Fatal(err, unread)
		}
		said := slices.ContainsFunc(strings.Split(rest, "\n"), func(line string) bool {
			var members map[string]jsontext.Value
			return json.Unmarshal([]byte(strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))), &members) == nil && tool.Text(members["outcome"]) == r.Outcome
		})
		if r.ID != receiptID || r.Outcome != Unknown && !said || r.Tool == "" && r.Damage == "" {
			t.Fatalf("it is read as %+v", r)
		}
	})
}
