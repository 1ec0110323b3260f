package loop

import (
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/tool"
)

// No text is lost at the gate, and where a provider cuts it into pieces does not decide whether it is a call.
func FuzzTextCalls(f *testing.F) {
	for _, seed := range []string{"See <tool_call>memory_read</tool_call>", "So:\n```json\n{\"name\":\"memory_read\",\"arguments\":{}}\n```", "`<invoke` and\n{\"a\":1} are text"} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		var isCall [2]bool
		for i, size := range []int{len(text) + 1, int(size) + 1} {
			var shown strings.Builder
			g := &gate{show: func(s string) { shown.WriteString(s) }, tools: []*tool.Tool{{Name: "memory_read"}}}
			for piece := range slices.Chunk([]byte(text), size) {
				g.write(string(piece))
			}
			isCall[i] = g.isCall()
			if g.flush(); shown.String() != text {
				t.Fatalf("it showed %q", &shown)
			}
		}
		if isCall[0] != isCall[1] {
			t.Fatalf("whole and in pieces, it is a call: %v", isCall)
		}
	})
}
