package inbox

import (
	"fmt"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
)

func TestEarlierNoticesAreKeptAndReadOnlyWhenAskedFor(t *testing.T) {
	m, err := memory.Create(t.TempDir(), func(*memory.Memory) error { return nil })
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	check(err)
	in := Open(m, nil)
	shows := func(limit int, want string) {
		t.Helper()
		notices, more, err := in.Notices(limit)
		if got := fmt.Sprintln(len(notices), notices[0].Text, more, err != nil); got != want+"\n" {
			t.Fatalf("the count, the oldest, whether there are more, and whether any is damaged: got %s, want %s", got, want)
		}
	}
	var ids []string
	for i := range ShownNotices + 3 {
		ids = append(ids, id.Derived("ntc", time.Date(2020, time.Month(1+i), 1, 0, 0, 0, 0, time.UTC), ""))
		check(in.Keep(Notice{ID: ids[i], Text: fmt.Sprint(i)}))
	}
	shows(ShownNotices, "50 3 true false")
	shows(1000, "53 0 false false")

	check(in.Keep(Notice{ID: ids[0], Text: "again"})) // however old its ID, it is now the newest
	shows(ShownNotices, "50 again true false")
	shows(1000, "53 1 false false")

	check(m.WriteFile(filedNotice(ids[1]), []byte("{")))
	shows(ShownNotices, "50 again true false")
	shows(1000, "52 2 false true")

	check(in.Dismiss(ids[1]))
	check(in.Dismiss(ids[0]))
	shows(ShownNotices, "50 3 true false")
	check(in.Dismiss(ids[10]))
	shows(ShownNotices, "50 2 false false")
}
