package main

import (
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// decade/README.md describes the scripts' lines.
//
//go:embed decade/*.txt
var scripts embed.FS

// part is steps that need no others, and leave the Memory as usable as they found it.
type part struct {
	name  string
	slow  bool
	steps []*step
}

// step is a line of a script, with the indented lines below it as its marks.
type step struct {
	kind, text string
	marks      map[string]string
}

func (s *step) is(mark string) bool {
	_, found := s.marks[mark]
	return found
}

// readScript returns the parts, and the start of the name of each thing that need not be timed.
func readScript() (parts []part, excuses []string, err error) {
	known := strings.Fields("as grows untimed keep input until status token header agent alone served home lasting")
	names, _ := fs.Glob(scripts, "decade/*.txt") // the pattern is valid
	for _, name := range names {
		text, _ := scripts.ReadFile(name) // it was just listed
		var last *step
		for number, line := range strings.Split(string(text), "\n") {
			kind, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
			excused, reason, _ := strings.Cut(rest, ": ")
			switch indented := strings.HasPrefix(line, " "); {
			case kind == "" || kind == "#":
			case kind == "part" || kind == "slow":
				parts = append(parts, part{name: rest, slow: kind == "slow"})
			case kind == "excuse" && reason != "":
				excuses = append(excuses, strings.Split(excused, ", ")...)
			case indented && last != nil && slices.Contains(known, kind):
				last.marks[kind] = rest
			case indented || kind == "excuse" || parts == nil:
				return nil, nil, fmt.Errorf("bench/%s, line %d, is not understood", name, number+1)
			default:
				last = &step{kind: kind, text: rest, marks: map[string]string{}}
				parts[len(parts)-1].steps = append(parts[len(parts)-1].steps, last)
			}
		}
	}
	return parts, excuses, nil
}

// words splits a command at spaces that are not in single quotes.
func words(command string) []string {
	all := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(command, -1)
	for i := range all {
		all[i] = strings.Trim(all[i], "'")
	}
	return all
}
