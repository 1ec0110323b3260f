package desk

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/problem"
)

func TestACallThatItsVisitorCutsShortIsStillPaidFor(t *testing.T) {
	t.Parallel()
	s, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "company.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() }) // its directory goes next
	d := &desk{store: s, model: &model.Model{}, Definition: &definition.Definition{}}
	d.model.Context, d.Limits = 100_000, definition.Limits{ModelCalls: 1, SignedOutTokens: 10_000}
	ctx, closeConversation := context.WithCancel(t.Context())
	defer closeConversation()
	b := d.budgetFor(ctx, "", 5000)
	for _, ends := range []func(){func() {}, closeConversation} { // a provider's own failure costs nothing
		if err := b.admit(1); err != nil {
			t.Fatal(err)
		}
		ends()
		if err := b.record(nil, model.Usage{}); err != nil {
			t.Fatal(err)
		}
	}
	if err := d.budgetFor(t.Context(), "", 5000).admit(1); !problem.Is(err, problem.TokenLimit) {
		t.Fatalf("the next call got %v, and should be over the budget", err)
	}
}
