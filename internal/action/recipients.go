package action

import (
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/tool"
)

const maxRecipients = 20

// No tool format says which tools address other people, so it is told from
// names: a verb in the tool's, or a noun in an argument's.
const (
	addressingVerbs = " send reply forward invite share publish tweet notify comment mail email sms dm broadcast transfer pay "
	addressingNouns = " to cc bcc recipient email mail address attendee invitee guest participant phone mobile channel chat room payee iban webhook url "
)

var addressInText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\s<>,;:"'()\[\]]+@[^\s<>,;:"'()\[\]]+\.\pL+`) })

// recipients returns whom a call addresses, as origins such as
// "person:ana@example.org". For a tool that addresses people and names none
// that can be read, it returns auth.Anyone.
func recipients(t *tool.Tool, args jsontext.Value) []string {
	var value any
	_ = json.Unmarshal(args, &value) // they have passed the schema
	var named, mentioned memory.Origins
	var walk func(value any, addressing bool)
	walk = func(value any, addressing bool) {
		switch value := value.(type) {
		case map[string]any:
			for name, member := range value {
				walk(member, addressing || hasWord(name, addressingNouns))
			}
		case []any:
			for _, item := range value {
				walk(item, addressing)
			}
		case string:
			// An address anywhere counts, in case it is under a name that is not known here.
			mentioned = mentioned.With(persons(addressInText().FindAllString(value, maxRecipients+1))...)
			if addressing && strings.TrimSpace(value) != "" {
				named = named.With(persons(addresses(value))...)
			}
		case float64:
			if addressing {
				raw, _ := json.Marshal(value) // it came from JSON
				named = named.With(persons([]string{string(raw)})...)
			}
		}
		if len(named)+len(mentioned) > 2*maxRecipients {
			named, mentioned = memory.Origins{auth.Anyone}, nil
		}
	}
	walk(value, false)
	if len(named) == 0 && hasWord(strings.TrimPrefix(t.Name, t.Service), addressingVerbs) {
		named = memory.Origins{auth.Anyone}
	}
	return named.With(mentioned...)
}

// addresses reads a list of mail addresses without their display names. Anything else is one recipient, as written.
func addresses(text string) []string {
	list, err := mail.ParseAddressList(text)
	if err != nil {
		return []string{strings.TrimSpace(text)}
	}
	bare := make([]string, len(list))
	for i, a := range list {
		bare[i] = a.Address
	}
	return bare
}

func persons(names []string) []string {
	origins := make([]string, len(names))
	for i, name := range names {
		if origins[i] = "person:" + strings.ToLower(name); len(name) > 200 || strings.Contains(name, "*") { // a flow allowed for it would be a wildcard
			origins[i] = auth.Anyone
		}
	}
	return origins
}

// hasWord reports whether a name, in snake case or camel case, holds one of the words or its plural.
func hasWord(name, words string) bool {
	var spaced strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) && unicode.IsLower(rune(name[i-1])) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return slices.ContainsFunc(strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) }), func(word string) bool {
		return strings.Contains(words, " "+word+" ") || strings.Contains(words, " "+strings.TrimSuffix(word, "s")+" ")
	})
}
