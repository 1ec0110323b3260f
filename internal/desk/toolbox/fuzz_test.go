package toolbox

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
)

// A table is read as a spreadsheet wrote it, with any separator, and no cell moves into the account's column.
func FuzzTables(f *testing.F) {
	f.Add("Orders, 2027", "a@b.example", "1,5; \"x\"\n|", uint8(1))
	f.Add("", "", "b", uint8(2))
	f.Fuzz(func(t *testing.T, title, account, note string, separator uint8) {
		wanted := []string{"account", "note"}
		if columns, rows, err := readCSV("t.csv", title+account+note, wanted); err == nil {
			for _, row := range rows {
				_, _ = cell(row, columns["account"]), cell(row, columns["note"]) // each row has every column
			}
		}
		if strings.Contains(strings.ToLower(title), "account") || strings.ContainsAny(title, "\r\n") || strings.Contains(account+note, "\r") {
			return
		}
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma = rune(",;\t|"[separator%4])
		must(0, w.WriteAll([][]string{{title}, {"ID", "Note", "Account"}, {"1", note, account}}))
		columns, rows, err := readCSV("t.csv", file.String(), wanted)
		if want := []string{"1", strings.TrimSpace(note), strings.TrimSpace(account)}; err != nil || len(rows) != 1 || len(rows[0]) > len(want) ||
			!slices.Equal([]string{cell(rows[0], 0), cell(rows[0], 1), cell(rows[0], 2)}, want) || columns["account"] != 2 {
			t.Fatalf("%q is read as %q, with %v: %v", &file, rows, columns, err)
		}
	})
}
