package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tmaxmax/go-sse"

	"github.com/satchel/satchel/pap"
)

// streamLifetime is when a stream is opened anew, since one that died in silence looks idle.
const streamLifetime = 3 * time.Minute

// Follow hands over what comes until the conversation is closed, by stream or
// by long poll, as the company prefers (8.6). It outlasts a company that is
// down, and ends with ctx, the handler's error, or a refusal.
func (v *Conversation) Follow(ctx context.Context, handle Handler) error {
	return v.read(ctx, handle, func(r *reader) error {
		for idle := 0; !r.Place().Closed; {
			// Only a plain read reports the state, so one follows a round that ended with nothing.
			began, stream, wait := time.Now(), idle%2 == 0, longPoll
			err := r.round(ctx, wait, stream)
			switch {
			case ctx.Err() != nil && r.failed == nil && !r.Place().Closed:
				return context.Cause(ctx)
			case r.failed != nil || err != nil && !mayPass(err):
				return err
			case r.moved || time.Since(began) >= wait/2 && err == nil:
				idle = 0
				continue
			case r.Place().Closed:
				return nil
			}
			idle++
			held := time.Until(v.service.client.config.Manners.HeldUntil())
			if err := sleep(ctx, max(backoff(idle, 250*time.Millisecond, time.Minute)-time.Since(began), held)); err != nil {
				return err
			}
		}
		return nil
	})
}

func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*pap.Error](err); ok {
		return refusal.Passing()
	}
	return errors.Is(err, ErrNoAnswer) || errors.Is(err, ErrUnreachable) || errors.Is(err, ErrHeld) || errors.Is(err, context.DeadlineExceeded)
}

// stream handles events until the stream ends, which a company may do at any time.
func (r *reader) stream(body io.Reader) error {
	unfinished := map[string]bool{}
	for frame, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: maxAnswer}) {
		if errors.Is(err, bufio.ErrTooLong) {
			return r.fail(fmt.Errorf("an event of the company's is over the limit of %d MiB", maxAnswer>>20))
		}
		if err != nil {
			break
		}
		if err := r.frame(frame, unfinished); err != nil || r.Place().Closed {
			return err
		}
	}
	if len(unfinished) > 0 {
		return r.tell(Update{DropDeltas: true}, r.Place())
	}
	return nil
}

func (r *reader) frame(frame sse.Event, unfinished map[string]bool) error {
	switch data := []byte(frame.Data); {
	case len(data) == 0:
	case frame.Type == pap.StreamWorking:
		var now pap.Working
		if json.Unmarshal(data, &now) == nil {
			r.working = now.Working
			return r.tell(Update{}, r.Place())
		}
	case frame.Type == pap.StreamTextDelta:
		var delta pap.TextDelta
		if json.Unmarshal(data, &delta) == nil && pap.ValidID(delta.MessageID) && len(unfinished) < maxSeen {
			unfinished[delta.MessageID] = true
			return r.tell(Update{Delta: &delta}, r.Place())
		}
	case frame.Type == "" || frame.Type == "message":
		e, err := decodeEvent(data)
		if err != nil {
			return r.fail(err)
		}
		if e.Message != nil {
			delete(unfinished, e.Message.ID)
		}
		return r.deliver([]pap.Event{e}, nil)
	}
	return nil
}
