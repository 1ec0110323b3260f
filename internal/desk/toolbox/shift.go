package toolbox

import (
	"slices"
	"strings"
	"unicode"
)

// A row that lacks a cell, or has one too many and lacks its last, is no longer
// than the header. Only the other rows can show that its cells have shifted.

// form is what a cell looks like. It is coarse, so that a column's values agree in it.
type form int

const (
	words  form = iota
	number      // perhaps with a currency or a unit
	date
	address
	forms
)

func formOf(cell string) form {
	var digits, letters int
	for _, r := range cell {
		switch {
		case r == '@' && !strings.Contains(cell, " "):
			return address
		case unicode.IsDigit(r):
			digits++
		case unicode.IsLetter(r):
			letters++
		}
	}
	switch {
	case digits == 0 || letters > len("EUR"):
		return words
	case strings.Count(cell, "-") == 2 || strings.Count(cell, "/") == 2:
		return date
	}
	return number
}

type tableRow struct {
	// cells ends with the last that is filled, and short says that the file has fewer than there are columns.
	cells []string
	short bool
	line  int
}

// census counts the rows that have each form in each column, and keeps the first of them.
type census [][forms]struct {
	rows  int
	first tableRow
}

func (c census) add(row tableRow) {
	for column, cell := range row.cells {
		if cell != "" {
			tally := &c[column][formOf(cell)]
			if tally.rows++; tally.rows == 1 {
				tally.first = row
			}
		}
	}
}

// fits reports whether another row has that form in the column. One that they all leave empty is taken to be for notes.
func (c census) fits(row *tableRow, f form, column int) bool {
	empty := true
	for other, tally := range &c[column] {
		if tally.rows > 1 || tally.rows == 1 && tally.first.line != row.line {
			if empty = false; form(other) == f {
				return true
			}
		}
	}
	return empty && f == words
}

// shifted returns a row whose last cells all fit one column along, some of them
// only there; the column of one of those; and the column where that belongs.
func (c census) shifted() (_ *tableRow, at, from int) {
	tried := map[int]bool{}
	for column := range c {
		for _, tally := range &c[column] {
			row := &tally.first
			if tally.rows != 1 || tried[row.line] {
				continue
			}
			if tried[row.line] = true; len(slices.DeleteFunc(slices.Clone(row.cells), func(cell string) bool { return cell == "" })) < 3 { // a footer or a sum
				continue
			}
			// One odd cell, such as "n/a" for a date, is common. It counts only where a cell is missing too.
			if odd := c.misplaced(row, 1); len(odd) > 1 || len(odd) == 1 && row.short {
				return row, odd[0], odd[0] + 1
			}
			if odd := c.misplaced(row, -1); len(odd) > 1 {
				return row, odd[0], odd[0] - 1
			}
		}
	}
	return nil, 0, 0
}

// misplaced goes back from a row's end for as long as its cells would fit if they
// were moved by one column, and returns the columns of those that do not fit where they are.
func (c census) misplaced(row *tableRow, by int) (columns []int) {
	for column := len(row.cells) - 1; column > 0; column-- { // the first often has a label, such as "Sum"
		if row.cells[column] == "" {
			continue
		}
		f := formOf(row.cells[column])
		if column+by == len(c) || !c.fits(row, f, column+by) {
			break
		}
		if !c.fits(row, f, column) {
			columns = append(columns, column)
		}
	}
	return columns
}
