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

const separators = ",;\t|"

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

// cell returns what a row has in a column. A row is kept without the empty cells at its end.
func cell(row []string, column int) string {
	if column >= len(row) {
		return ""
	}
	return row[column]
}

// readCSV returns the place of each column and the rows.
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
	for i, column := range columnNames(header) {
		if _, twice := columns[column]; twice {
			return nil, nil, fmt.Errorf("%s: two columns are named %s; rename one", name, column)
		}
		if column != "" {
			columns[column] = i
		}
	}
	rows, err = readRows(name, r, header)
	return columns, rows, err
}

// readRows refuses a row whose cells may have shifted, perhaps a hidden column's into one that is shown.
// A shift may push out only an empty cell, so those past the header's pass only if every row has as many.
func readRows(name string, r *csv.Reader, header []string) (rows [][]string, _ error) {
	shifted := func(line, cells, allowed int) error {
		return fmt.Errorf("%s:%d: the row has %d cells and the header %d; put quotation marks around a cell that has %q in it, and take out any that is spare", name, line, cells, allowed, r.Comma)
	}
	var widest, widestLine, narrowest int
	filled := len(trimmed(header))
	seen := make(census, filled)
	for {
		row, err := r.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if e, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf(`%s:%d: %w; put a cell that has a quotation mark between two more, and write the mark itself as ""`, name, e.StartLine, e.Err)
		}
		cells := len(row)
		if row = trimmed(row); len(row) == 0 {
			continue
		}
		line, _ := r.FieldPos(0)
		if len(row) > filled {
			return nil, shifted(line, len(row), filled)
		}
		if len(row) == 1 && isWholeRow(row[0], filled) {
			return nil, fmt.Errorf("%s:%d: the whole row is one cell; put %q between its cells, as the header has, and no quotation marks around them all", name, line, r.Comma)
		}
		if narrowest = min(cmp.Or(narrowest, cells), cells); cells > widest {
			widest, widestLine = cells, line
		}
		seen.add(tableRow{cells: row, line: line, short: cells < filled})
		rows = append(rows, row)
	}
	if widest > max(len(header), narrowest) {
		return nil, shifted(widestLine, widest, len(header))
	}
	if row, at, from := seen.shifted(); row != nil {
		return nil, fmt.Errorf("%s:%d: the row's cells seem to have shifted, since what it has under %q is like what the others have under %q; give it one cell for each column, even an empty one, and put quotation marks around a cell that has %q in it",
			name, row.line, header[at], header[from], r.Comma)
	}
	return rows, nil
}

// isWholeRow tells a row from a footnote, in which a space follows each mark.
func isWholeRow(text string, columns int) bool {
	return columns > 2 && strings.ContainsFunc(separators, func(mark rune) bool {
		return strings.Count(text, string(mark))-strings.Count(text, string(mark)+" ") >= columns-1
	})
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

// findHeader returns the header's cells, and a reader just past it. It is the
// first row with every wanted column, which also settles what separates the cells.
func findHeader(text string, wanted []string) (*csv.Reader, []string, error) {
	var best *csv.Reader
	var header, closest []string
	missing := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(names, name) })
	}
	for _, least := range []int{2, 1} {
		for _, comma := range separators {
			r := csv.NewReader(strings.NewReader(text))
			r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = comma, -1, comma != '\t'
			for range maxTitleRows {
				row, _ := r.Read() // a title need not be good CSV, and at the end there are no cells
				names := columnNames(trimmed(row))
				if cmp.Or(len(missing(closest))-len(missing(names)), len(names)-len(closest)) > 0 {
					closest = names
				}
				if len(names) >= least && len(missing(names)) == 0 {
					if len(names) > len(trimmed(header)) {
						best, header = r, row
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
