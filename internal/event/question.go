package event

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Question is something that a server asks the owner in the middle of a call.
// Like a Display, no model sees it or its answer, and it is not saved.
type Question struct {
	ID string `json:"id"`
	// From is the origin that asks, and Tool is the call that waits.
	From    string `json:"from"`
	Tool    string `json:"tool_name"`
	Message string `json:"message"`
	// It has either the JSON Schema of a form to fill in, or a page to visit.
	Schema    jsontext.Value `json:"schema,omitzero"`
	Link      string         `json:"link,omitzero"`
	ExpiresAt time.Time      `json:"expires_at"`
}

func (Question) Name() string { return "question" }

// The ways to answer a Question.
const (
	Accept  = "accept"
	Decline = "decline"
	Cancel  = "cancel"
)

// Answer is the owner's answer to a Question.
type Answer struct {
	Action string `json:"action"`
	// Content is the filled-in form, with Accept.
	Content jsontext.Value `json:"content,omitzero"`
}
