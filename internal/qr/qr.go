// Package qr makes QR codes, so that a link on one screen can be opened on a phone.
package qr

import (
	"image/color"
	"strings"

	"github.com/boombuler/barcode/qr"
)

// Modules returns the code's rows, with true for dark and no quiet zone. It
// returns nil for a text that is too long for one.
func Modules(text string) [][]bool {
	code, err := qr.Encode(text, qr.L, qr.Unicode)
	if err != nil {
		return nil
	}
	rows := make([][]bool, code.Bounds().Dy())
	for y := range rows {
		for x := range rows {
			rows[y] = append(rows[y], color.GrayModel.Convert(code.At(x, y)) == color.Gray{})
		}
	}
	return rows
}

// Lines draws the code for a terminal, two rows to a line. It sets its own
// colours, since many scanners do not read light on dark. It returns nil if the
// code would be wider than width.
func Lines(text string, width int) (lines []string) {
	const quiet = 2
	rows := Modules(text)
	if rows == nil || len(rows)+2*quiet > width {
		return nil
	}
	dark := func(x, y int) int {
		if min(x, y) >= 0 && max(x, y) < len(rows) && rows[y][x] {
			return 1
		}
		return 0
	}
	for y := -quiet; y < len(rows)+quiet; y += 2 {
		var line strings.Builder
		for x := -quiet; x < len(rows)+quiet; x++ {
			line.WriteString([]string{" ", "▀", "▄", "█"}[dark(x, y)+2*dark(x, y+1)])
		}
		lines = append(lines, "\x1b[38;5;16;48;5;231m"+line.String()+"\x1b[0m")
	}
	return lines
}
