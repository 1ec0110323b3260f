package broker

import (
	"context"
	"log/slog"
)

// Logger returns a logger that removes secrets from all that it gives to log.
func (b *Broker) Logger(log *slog.Logger) *slog.Logger {
	return slog.New(redacting{Handler: log.Handler(), broker: b})
}

type redacting struct {
	slog.Handler
	broker *Broker
}

func (h redacting) Handle(ctx context.Context, r slog.Record) error {
	// These hold only satchel's own words. Checking them would open the whole
	// vault at start-up, or in a plain turn.
	if r.Message == "server.ready" || r.Message == "turn.finished" {
		return h.Handler.Handle(ctx, r)
	}
	clean := slog.NewRecord(r.Time, r.Level, h.broker.Redact(r.Message), r.PC)
	r.Attrs(func(attr slog.Attr) bool {
		clean.AddAttrs(h.redact(attr))
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h redacting) WithAttrs(attrs []slog.Attr) slog.Handler {
	if h.Handler != slog.DiscardHandler { // nothing is written, so the vault can stay shut
		h.Handler = h.Handler.WithAttrs(h.redactAll(attrs))
	}
	return h
}

func (h redacting) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}

func (h redacting) redactAll(attrs []slog.Attr) []slog.Attr {
	clean := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		clean[i] = h.redact(attr)
	}
	return clean
}

func (h redacting) redact(attr slog.Attr) slog.Attr {
	switch value := attr.Value.Resolve(); value.Kind() {
	case slog.KindGroup:
		attr.Value = slog.GroupValue(h.redactAll(value.Group())...)
	case slog.KindString, slog.KindAny:
		text := value.String()
		if raw, ok := value.Any().([]byte); ok {
			text = string(raw)
		}
		if clean := h.broker.Redact(text); clean != text {
			attr.Value = slog.StringValue(clean)
		}
	}
	return attr
}
