package client

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"sync"

	"github.com/satchel/satchel/pap"
)

// outgoing returns a message as an agent may send it (8.4).
func (c *Client) outgoing(m pap.Message, direct bool) (*pap.Message, error) {
	m.ID, m.Role, m.AsOfRequest, m.Author = "", "", "", pap.Author{Type: cmp.Or(m.Author.Type, pap.AuthorAgent)}
	switch {
	case m.Author.Human():
		m.AsOfCursor = ""
	case m.Author.Type != pap.AuthorAgent:
		return nil, errors.New("a message's author is agent or human")
	case direct && (m.Text != "" || len(m.Data) > 0):
		return nil, errors.New("a Direct Conversation takes only the user's own words")
	}
	if err := m.Validate(); err != nil {
		return nil, err
	}
	company := c.Company()
	if err := company.checkContext(m.Context); err != nil {
		return nil, err
	}
	for name := range m.Extensions {
		if name != pap.Operations().Name || !company.Document.Lists(pap.Operations()) {
			return nil, fmt.Errorf("the extension %q is not one whose content may be sent to %s", name, company.Domain)
		}
	}
	content, err := m.Operations()
	if err != nil || content.Approval == nil {
		return &m, err
	}
	approval, err := c.admit(*content.Approval)
	if err != nil {
		return nil, err
	}
	m.Extensions = nil
	return &m, m.Attach(pap.Operations(), pap.OperationsContent{Approval: &approval})
}

// contextForms are the shapes of a language tag and an IANA name. They catch
// what a system calls these, such as en_US.UTF-8 and Local.
var contextForms = sync.OnceValue(func() map[string]*regexp.Regexp {
	return map[string]*regexp.Regexp{
		pap.ContextLocale:   regexp.MustCompile(`^[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*$`),
		pap.ContextTimeZone: regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`),
	}
})

func (c *Company) checkContext(facts pap.Context) error {
	for name, value := range facts {
		if value == nil && c.Version != pap.Version {
			return fmt.Errorf("%s speaks version %s, in which context.%s cannot be cleared", c.Domain, c.Version, name)
		}
		if text, ok := value.(string); ok && contextForms()[name] != nil && (text == "Local" || !contextForms()[name].MatchString(text)) {
			return fmt.Errorf("context.%s is %q; a locale is written like en-US, and a time zone like America/Los_Angeles", name, text)
		}
	}
	return nil
}
