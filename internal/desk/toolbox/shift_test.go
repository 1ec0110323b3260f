package toolbox

import (
	"fmt"
	"testing"
)

func TestAShiftedRowIsToldFromAnUnusualOne(t *testing.T) {
	t.Parallel()
	const table = `Order ID,Email,Item,Total,Status,Ordered,Delivered,Staff note
1,ada@example.com,"Rain jacket, M",129.00 EUR,delivered,2026-12-14,2026-12-17,
2,ada@example.com,Socks,18.90 EUR,shipped,2026-12-29,,Left the depot late
`
	shifted := func(at, from string) string {
		return fmt.Sprintf("t.csv:4: the row's cells seem to have shifted, since what it has under %q is like what the others have under %q", at, from)
	}
	const sound = "<nil>"
	for name, c := range map[string]struct{ row, want string }{
		"a comma in an item":      {"3,ben@example.com,Tent, green,249.00 EUR,delivered,2026-12-08,2026-12-11", shifted("Staff note", "Delivered")},
		"a comma in an amount":    {"3,ben@example.com,Tent,1,249.00 EUR,packing,2026-12-08,", shifted("Ordered", "Status")},
		"a comma, and short":      {"3,ben@example.com,Tent,1,249.00 EUR,packing,2026-12-08", shifted("Ordered", "Status")},
		"an empty cell left out":  {"3,ben@example.com,Tent,249.00 EUR,packing,2026-12-08,Owes us money", shifted("Delivered", "Staff note")},
		"an amount left out":      {"3,ben@example.com,Tent,delivered,2026-12-08,2026-12-11,", shifted("Status", "Ordered")},
		"the account left out":    {"3,Tent,249.00 EUR,packing,2026-12-08,,", shifted("Status", "Ordered")},
		"without its last commas": {"3,ben@example.com,Tent,249.00 EUR,packing,2026-12-08", sound},
		"a word for a date":       {"3,ben@example.com,Tent,249.00 EUR,shipped,2026-12-08,lost,", sound},
		"words for every value":   {"3,ben@example.com,Tent,free,cancelled,n/a,n/a,By phone", sound},
		"a date for a note":       {"3,ben@example.com,Tent,249.00 EUR,delivered,2026-12-08,2026-12-11,2027-01-05", sound},
		"the header again":        {"Order ID,Email,Item,Total,Status,Ordered,Delivered,Staff note", sound},
		"a sum and a footer":      {"Sum,,,147.90 EUR\n,,Total,147.90 EUR,,,,\nExported by,the till", sound},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := readCSV("t.csv", table+c.row+"\n", []string{"email"})
			says(t, err, c.want)
		})
	}
}
