package sandbox

import (
	"slices"
	"strings"
	"testing"
)

// These read the profile as text. They do not show that macOS accepts or enforces it.

func TestSeatbeltHidesAfterItAllowsAndQuotesNoPath(t *testing.T) {
	memory := `/Users/o/my "memory") (allow default`
	options := seatbelt(plan{network: true, rules: map[string]access{"/": write, memory: hidden, memory + "/files": write}})
	want := []string{"-D", "P0=/", "-D", "P1=" + memory, "-D", "P2=" + memory + "/files", "-D", "P3=/Users", "-D", "P4=/Users/o", "-p"}
	if !slices.Equal(options[:len(options)-1], want) {
		t.Errorf("got %q", options)
	}
	if got := options[len(options)-1]; got != seatbeltOwner+`(allow file-read* file-read-data file-read-xattr file-write* file-link (subpath (param "P0")))
(deny file-read-data file-read-xattr file-write* file-link network-outbound network-bind (subpath (param "P1")))
(allow file-read* file-read-data file-read-xattr file-write* file-link (subpath (param "P2")))
(deny file-write-unlink (literal (param "P3")))
(deny file-write-unlink (literal (param "P4")))
` {
		t.Errorf("got\n%s", got)
	}
}

func TestSeatbeltGivesTheNetworkOnlyIfDeclared(t *testing.T) {
	for _, network := range []bool{false, true} {
		profile := seatbelt(plan{declared: true, network: network, rules: map[string]access{"/usr": read}})[3]
		if !strings.HasPrefix(profile, "(version 1)\n(deny default)\n") || strings.Contains(profile, "(allow network") != network {
			t.Errorf("with network %v, got\n%s", network, profile)
		}
	}
}
