package pap

import (
	"strconv"
	"strings"

	"github.com/dunglas/httpsfv"
)

// Version is the version of the protocol that this library implements.
const Version = "1.0"

// candidate is the release candidate of 1.0. An agent that follows 1.0 also
// follows it, since 1.0 only added duties, and many companies still serve it.
const candidate = "0.4"

func parseVersion(s string) (major, minor uint64, ok bool) {
	before, after, _ := strings.Cut(s, ".")
	major, err1 := strconv.ParseUint(before, 10, 16)
	minor, err2 := strconv.ParseUint(after, 10, 16)
	return major, minor, err1 == nil && err2 == nil
}

// Compatible reports whether two versions can work together (3.4).
func Compatible(a, b string) bool {
	majorA, minorA, okA := parseVersion(a)
	majorB, minorB, okB := parseVersion(b)
	return okA && okB && majorA == majorB && (majorA > 0 || minorA == minorB)
}

// ChooseVersion picks the newest of a company's versions that an agent can
// use, and the version that the agent then declares. Both are "" if none fits.
func ChooseVersion(offered []string) (chosen, declared string) {
	for _, ours := range []string{Version, candidate} {
		for _, theirs := range offered {
			_, minor, _ := parseVersion(theirs)
			_, best, _ := parseVersion(chosen)
			if Compatible(ours, theirs) && minor >= best {
				chosen, declared = theirs, ours
			}
		}
		if chosen != "" {
			break
		}
	}
	return chosen, declared
}

// Extension is one major version of an extension (3.3).
type Extension struct{ Name, Version string }

// Operations is the extension for approving exact terms.
func Operations() Extension { return Extension{Name: "operations", Version: "3"} }

// Links is the extension for links in a company's messages.
func Links() Extension { return Extension{Name: "links", Version: "1"} }

// ExtensionEntry is one version of an extension, as poppy.json lists it.
type ExtensionEntry struct {
	Version  string `json:"version"`
	Endpoint string `json:"endpoint,omitzero"`
}

// FormatExtensions returns the value of Poppy-Extensions.
func FormatExtensions(extensions ...Extension) (string, error) {
	var list httpsfv.List
	for _, e := range extensions {
		item := httpsfv.NewItem(e.Name)
		item.Params.Add("v", e.Version)
		list = append(list, item)
	}
	return httpsfv.Marshal(list)
}

// ParseExtensions reads Poppy-Extensions. A header that does not parse declares none.
func ParseExtensions(header []string) []Extension {
	list, err := httpsfv.UnmarshalList(header)
	if err != nil {
		return nil
	}
	var extensions []Extension
	for _, member := range list {
		if item, ok := member.(httpsfv.Item); ok {
			name, isString := item.Value.(string)
			v, _ := item.Params.Get("v")
			if version, ok := v.(string); ok && isString {
				extensions = append(extensions, Extension{Name: name, Version: version})
			}
		}
	}
	return extensions
}
