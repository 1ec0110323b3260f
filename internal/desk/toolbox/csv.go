package toolbox

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/satchel/satchel/internal/plain"
)

// maxTitleRows is how far down the header may be.
const maxTitleRows = 20

// columnName makes "Order ID" and "order_id" the same column.
func columnName(heading string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(heading), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r) }), "_")
}

func columnNames(headings []string) (names []string) {
	for _, heading := range headings {
		names = append(names, columnName(heading))
	}
	return names
}

// readCSV returns the place of each column and the rows, all of one length.
// Cells stay text, so no date or amount is interpreted.
func readCSV(name, text string, wanted []string) (columns map[string]int, rows [][]string, err error) {
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	r, header, err := findHeader(text, wanted)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	columns = map[string]int{}
	for i, column := range header {
		if _, twice := columns[column]; twice {
			return nil, nil, fmt.Errorf("%s: two columns are named %s; rename one", name, column)
		}
		if column != "" {
			columns[column] = i
		}
	}
	for {
		row, err := r.Read()
		if errors.Is(err, io.EOF) {
			return columns, rows, nil
		}
		if e, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, nil, fmt.Errorf(`%s:%d: %w; put a cell that has a quotation mark between two more, and write the mark itself as ""`, name, e.StartLine, e.Err)
		}
		if row = trimmed(row); len(row) > len(header) { // its cells have shifted, perhaps into the account's column
			line, _ := r.FieldPos(0)
			return nil, nil, fmt.Errorf("%s:%d: the row has %d cells and the header %d; put quotation marks around a cell that has %q in it", name, line, len(row), len(header), r.Comma)
		}
		if len(row) > 0 {
			rows = append(rows, append(row, make([]string, len(header)-len(row))...))
		}
	}
}

// trimmed drops the spaces around each cell, and the empty cells at the end.
func trimmed(row []string) []string {
	for i := range row {
		row[i] = strings.TrimSpace(row[i])
	}
	for len(row) > 0 && row[len(row)-1] == "" {
		row = row[:len(row)-1]
	}
	return row
}

// findHeader returns a reader just past the header. That is the first row with
// every wanted column, which also settles what separates the cells. Where none
// is wanted, it is the first with more than one cell, or else the very first.
func findHeader(text string, wanted []string) (*csv.Reader, []string, error) {
	var best *csv.Reader
	var header, closest []string
	missing := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(names, name) })
	}
	for _, least := range []int{2, 1} {
		for _, comma := range ",;\t|" {
			r := csv.NewReader(strings.NewReader(text))
			r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = comma, -1, comma != '\t'
			for range maxTitleRows {
				row, _ := r.Read() // a title need not be good CSV, and at the end there are no cells
				names := columnNames(trimmed(row))
				if cmp.Or(len(missing(closest))-len(missing(names)), len(names)-len(closest)) > 0 {
					closest = names
				}
				if len(names) >= least && len(missing(names)) == 0 {
					if len(names) > len(header) {
						best, header = r, names
					}
					break
				}
			}
		}
		if best != nil {
			return best, header, nil
		}
	}
	if len(closest) == 0 {
		return nil, nil, errors.New("it is empty, and needs at least a row that names the columns")
	}
	return nil, nil, fmt.Errorf("it has no column %s; its columns are %s", missing(closest)[0], plain.Brief(strings.Join(closest, ", "), 300))
}
