package channel

import (
	"context"
	"strings"

	"github.com/satchel/satchel/internal/plain"
)

// sendText sends text in as many messages as it needs.
func sendText(ctx context.Context, link Link, chat, text string) error {
	for _, piece := range split(plain.Text(text), link.Limit) {
		if _, err := link.Send(ctx, chat, Message{Text: piece}); err != nil {
			return err
		}
	}
	return nil
}

// split cuts text into pieces of at most limit bytes, between paragraphs, lines or words where it can. None is blank.
func split(text string, limit int) (pieces []string) {
	for text != "" {
		piece := plain.Start(text, limit)
		for _, gap := range []string{"\n\n", "\n", " "} {
			if at := strings.LastIndex(piece, gap); len(text) > limit && at > limit/2 {
				piece = piece[:at+len(gap)]
				break
			}
		}
		if text = text[len(piece):]; strings.TrimSpace(piece) != "" {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}
