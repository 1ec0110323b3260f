package model

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Piece is one part of a reply, for the APIs that want reasoning back in its
// place among the texts and calls. A list of them is those APIs' ProviderData.
// It says only where each text and call stood, so that the message stays the
// one copy of what was said.
type Piece struct {
	// Reasoning is the provider's own JSON.
	Reasoning jsontext.Value `json:"reasoning,omitzero"`
	TextBytes int            `json:"text_bytes,omitzero"`
	IsCall    bool           `json:"call,omitzero"`
	// ID and Phase are the provider's labels, if it gave any.
	ID    string `json:"id,omitzero"`
	Phase string `json:"phase,omitzero"`

	Text string `json:"-"`
	Call Call   `json:"-"`
}

// Gather makes a reply of pieces that have Reasoning, Text or IsCall and Call.
func Gather(pieces []Piece, cut bool) (r Reply, err error) {
	r.FinishReason = Stop
	var text strings.Builder
	for i, p := range pieces {
		pieces[i].TextBytes = len(p.Text)
		if text.WriteString(p.Text); p.IsCall {
			r.Calls, r.FinishReason = append(r.Calls, p.Call), ToolCalls
		}
	}
	if r.Text = text.String(); cut {
		r.FinishReason = MaxTokens
	}
	// Providers refuse reasoning that nothing follows.
	for len(pieces) > 0 && !pieces[len(pieces)-1].IsCall && strings.TrimSpace(pieces[len(pieces)-1].Text) == "" {
		pieces = pieces[:len(pieces)-1]
	}
	if slices.ContainsFunc(pieces, func(p Piece) bool { return p.Reasoning != nil || p.Phase != "" }) {
		r.ProviderData, err = Marshal(pieces)
	}
	return r, err
}

// Pieces is the inverse of Gather, without texts that are blank. If the
// reasoning is not to go back, or the message was edited, they are the text and then the calls.
func (o Outgoing) Pieces() []Piece {
	var pieces []Piece
	if o.Data == nil || json.Unmarshal(o.Data, &pieces) != nil || !o.fill(pieces) {
		pieces = []Piece{{Text: o.Text}}
		for _, call := range o.Calls {
			pieces = append(pieces, Piece{IsCall: true, Call: call})
		}
	}
	return slices.DeleteFunc(pieces, func(p Piece) bool { return p.Reasoning == nil && !p.IsCall && strings.TrimSpace(p.Text) == "" })
}

func (o Outgoing) fill(pieces []Piece) (fits bool) {
	for i := range pieces {
		switch p := &pieces[i]; {
		case p.TextBytes < 0 || p.TextBytes > len(o.Text) || p.IsCall && len(o.Calls) == 0:
			return false
		case p.IsCall:
			p.Call, o.Calls = o.Calls[0], o.Calls[1:]
		default:
			p.Text, o.Text = o.Text[:p.TextBytes], o.Text[p.TextBytes:]
		}
	}
	return strings.TrimSpace(o.Text) == "" && len(o.Calls) == 0
}
