package money

import (
	"strings"
	"testing"
)

func TestALongNumberIsRefusedUnread(t *testing.T) {
	number := strings.Repeat("7", 1<<20)
	allocations := testing.AllocsPerRun(1, func() {
		if _, err := New(number, "USD"); err == nil {
			t.Error("it was accepted")
		}
	})
	if allocations > 50 {
		t.Errorf("refusing it took %.0f allocations", allocations)
	}
}
