package slot

import (
	"strings"
	"testing"
)

func TestFrontMatterIsReadAsEditorsSaveIt(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r", "  \n"} {
		var got task
		body, err := readFront(strings.ReplaceAll("---\ntitle: Mend it\nstate: done\n---\n\nUse brass.\n", "\n", end), &got)
		if err != nil || got.Title != "Mend it" || got.State != done || body != "Use brass." {
			t.Errorf("with lines that end in %q: %+v, %q, %v", end, got, body, err)
		}
	}
}
