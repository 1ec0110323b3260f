package action

import (
	"maps"
	"math"
	"net/mail"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/tool"
)

// maxRecipients is how many an owner can be expected to read on one card.
const maxRecipients = 40

// No tool format says which tools address other people, so it is told from
// the words in the names of the tool and its arguments.
const (
	// A tool with one of these addresses people, whom its arguments should name.
	addressingVerbs = " send sendmail deliver forward invite share notify mail email sms dm transfer pay "
	// A tool with one of these reaches people besides any that its arguments name.
	audienceVerbs = " reply respond publish tweet comment broadcast "
	// A tool that makes a message addresses people. One that files or deletes a message does not.
	makingVerbs = " create post add write new submit "

	addressingNouns = " to cc bcc recipient receiver email mail address addresses attendee invitee guest participant member contact " +
		"assignee collaborator group phone mobile channel chat room payee iban webhook url "
	// An argument with one of these may hide recipients, as a whole mail in base64 does.
	hidingNouns = " raw mime rfc public everyone anyone "
)

var addressInText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[^\s<>,;:"'()\[\]]+@[^\s<>,;:"'()\[\]]+\.\pL[\pL\pN-]*`)
})

// audience is the origins of the people whom a call addresses.
type audience map[string]bool

// recipients returns whom a call addresses, as origins such as
// "person:ana@example.org", with auth.Anyone for those that cannot be read.
func recipients(t *tool.Tool, args jsontext.Value) []string {
	var members map[string]any
	var schema struct {
		Properties map[string]jsontext.Value `json:"properties"`
	}
	_ = json.Unmarshal(args, &members)        // they have passed the schema
	_ = json.Unmarshal(t.Parameters, &schema) // which has compiled
	all, named := audience{}, false
	for name, value := range members {
		// A server ignores an argument that it does not declare, so a trusted address there is a decoy.
		_, declared := schema.Properties[name]
		named = all.member(name, value, false) && declared || named
	}
	name := strings.TrimPrefix(t.Name, t.Service)
	addressing := hasWord(name, addressingVerbs) || hasWord(name, makingVerbs) && hasWord(name, " message ")
	if addressing && !named || hasWord(name, audienceVerbs) {
		all[auth.Anyone] = true
	}
	if len(all) > maxRecipients {
		return []string{auth.Anyone}
	}
	return slices.Sorted(maps.Keys(all))
}

// member adds the people in one member of an object, and reports whether it names any as recipients.
func (a audience) member(name string, value any, addressing bool) bool {
	a.value(name, false)
	if hasWord(name, hidingNouns) && value != nil && value != false && value != "" {
		a[auth.Anyone] = true
	}
	return a.value(value, addressing || hasWord(name, addressingNouns))
}

func (a audience) value(value any, addressing bool) (named bool) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			named = a.member(name, member, addressing) || named
		}
	case []any:
		for _, item := range value {
			named = a.value(item, addressing) || named
		}
	case string:
		// An address anywhere counts, in case it is under a name that is not known here.
		if strings.Contains(value, "@") {
			a.add(addressInText().FindAllString(value, -1)...)
		}
		if addressing && strings.TrimSpace(value) != "" {
			return a.add(addresses(value)...)
		}
	case float64:
		if addressing && math.Abs(value) >= 1<<53 { // its last digits are lost, so it stands for several
			a[auth.Anyone] = true
		} else if addressing {
			return a.add(strconv.FormatFloat(value, 'f', -1, 64))
		}
	}
	return named
}

func (a audience) add(names ...string) bool {
	for _, name := range names {
		if len(name) > 200 || strings.Contains(name, "*") { // a flow allowed for it would be a wildcard
			a[auth.Anyone] = true
		} else {
			a[auth.Person(name)] = true
		}
	}
	return len(names) > 0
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
