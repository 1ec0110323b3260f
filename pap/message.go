package pap

import (
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Who wrote a message (8.8), and the side that it came from.
const (
	AuthorAgent = "agent"
	AuthorHuman = "human"

	RoleUser    = "user"
	RoleCompany = "company"
)

// Message is what one side says in a conversation (8.4).
type Message struct {
	// ID and Role are set by the company, when it records the message.
	ID   string `json:"id,omitzero"`
	Role string `json:"role,omitzero"`
	// AsOfRequest (the company's) and AsOfCursor (the agent's) say what the
	// writer had seen. A person's message has neither.
	AsOfRequest string `json:"as_of_request,omitzero"`
	AsOfCursor  string `json:"as_of_cursor,omitzero"`

	Author Author `json:"author"`
	Text   string `json:"text,omitzero"`
	// Data is a JSON object.
	Data    jsontext.Value `json:"data,omitzero"`
	Context Context        `json:"context,omitempty"`
	// Extensions is left unparsed, so that one we do not know cannot spoil the message.
	Extensions map[string]jsontext.Value `json:"extensions,omitempty"`
}

// Author says who wrote a message. Only a company sends more than Type.
type Author struct {
	Type  string `json:"type"`
	ID    string `json:"id,omitzero"`
	Name  string `json:"name,omitzero"`
	Image string `json:"image,omitzero"`
}

// Human reports whether a person wrote it. A type of a later version counts as an agent.
func (a Author) Human() bool { return a.Type == AuthorHuman }

// Validate checks what 8.4 requires of a message from either side.
func (m *Message) Validate() error {
	switch {
	case m == nil:
		return errors.New("the message is missing")
	case m.Author.Type == "":
		return errors.New("the message has no author.type")
	case m.Text == "" && len(m.Data) == 0 && len(m.Context) == 0 && len(m.Extensions) == 0:
		return errors.New("the message has none of text, data, context and extensions")
	case len(m.Data) > 0 && m.Data.Kind() != '{':
		return errors.New("the message's data is not a JSON object")
	}
	return m.Context.Validate()
}

// The facts that 8.4 defines for a Context.
const (
	ContextLocale    = "locale"
	ContextTimeZone  = "time_zone"
	ContextAvailable = "user_available"
)

// Context is facts about the user's situation. A nil value clears one.
type Context map[string]any

// Validate checks the types of the facts that the protocol defines.
func (c Context) Validate() error {
	for _, name := range []string{ContextLocale, ContextTimeZone} {
		if text, _ := c[name].(string); c[name] != nil && text == "" {
			return errors.New("context." + name + " is empty or not a string")
		}
	}
	if _, ok := c[ContextAvailable].(bool); c[ContextAvailable] != nil && !ok {
		return errors.New("context.user_available is neither true nor false")
	}
	return nil
}

// With returns the context after a message that carried update.
func (c Context) With(update Context) Context {
	merged := Context{}
	maps.Copy(merged, c)
	maps.Copy(merged, update)
	maps.DeleteFunc(merged, func(_ string, value any) bool { return value == nil })
	return merged
}

// Attach sets an extension's content: an OperationsContent or a LinksContent, for example.
func (m *Message) Attach(e Extension, content any) error {
	raw, err := json.Marshal(content)
	if err != nil {
		return err
	}
	if m.Extensions == nil {
		m.Extensions = map[string]jsontext.Value{}
	}
	m.Extensions[e.Name] = raw
	return nil
}

// OperationsContent is a message's extensions.operations (Operations, 2).
type OperationsContent struct {
	// Operation and Declined are the company's, and Approval the agent's.
	Operation *Operation `json:"operation,omitzero"`
	Declined  *Declined  `json:"declined,omitzero"`
	Approval  *Approval  `json:"approval,omitzero"`
}

// Operations returns the message's content for that extension, which may be
// empty. Content that is incomplete is an error, and must not be acted on.
func (m *Message) Operations() (OperationsContent, error) {
	var content OperationsContent
	var err error
	switch raw := m.Extensions[Operations().Name]; {
	case raw == nil:
	case json.Unmarshal(raw, &content) != nil:
		err = errors.New("extensions.operations cannot be read")
	case content.Operation != nil:
		err = content.Operation.Validate()
	}
	if err == nil && content.Approval != nil {
		err = content.Approval.Validate()
	}
	if err != nil {
		return OperationsContent{}, err
	}
	return content, nil
}

// LinksContent is a message's extensions.links (Links, 3).
type LinksContent struct {
	Items []Link `json:"items"`
}

// Link is a page that a company's message refers to. Its title may name
// another page than its URL does, so show the URL's domain with it.
type Link struct {
	URL   string `json:"url"`
	Title string `json:"title,omitzero"`
}

// Links returns the message's links, without any that may not be shown.
func (m *Message) Links() []Link {
	var content LinksContent
	if json.Unmarshal(m.Extensions[Links().Name], &content) != nil {
		return nil
	}
	return slices.DeleteFunc(content.Items, func(l Link) bool {
		_, err := ParsePage(l.URL)
		return err != nil
	})
}
