package company

import (
	"testing"
	"time"
)

func TestAFullTableForgetsNothing(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	full := newTable[int](1, func() time.Time { return now })
	if _, err := full.put("first", 1, time.Minute); err != nil {
		t.Fatal(err)
	}
	_, err := full.put("second", 2, time.Minute)
	if _, kept := full.get("first"); err == nil || !kept {
		t.Fatalf("when full: error %v, first record kept %v", err, kept)
	}
	now = now.Add(time.Minute)
	if _, err := full.put("second", 2, time.Minute); err != nil {
		t.Fatalf("after the first expired: %v", err)
	}
}
