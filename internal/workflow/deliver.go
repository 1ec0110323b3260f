package workflow

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/plain"
)

const (
	// patience is how long a channel may take.
	patience = 10 * time.Second
	// A channel is tried for about ten minutes, since a laptop that has just woken may have no network yet.
	firstPause, lastPause = 10 * time.Second, 6 * time.Minute
)

// Tell puts a notice in the inbox, and sends it to a channel unless that is "".
// If the channel does not take it, the inbox says so.
func (e *Engine) Tell(n inbox.Notice, channel string) error {
	if err := e.Auth.Audit.Sync(); err != nil { // a notice may tell what was read
		return err
	}
	if err := e.Inbox.Keep(n); err != nil || channel == "" {
		return err
	}
	e.working.Go(func() {
		if err := e.deliver(channel, n.Text); err != nil {
			text := fmt.Sprintf("Notice %s could not be sent to %s: %s", n.ID, channel, plain.Brief(err.Error(), 300))
			if err := e.Inbox.Keep(inbox.Notice{Text: text, TaskID: n.TaskID}); err != nil {
				e.Log.Error("notice.failed", "error", err)
			}
		}
	})
	return nil
}

func (e *Engine) deliver(channel, text string) error {
	for pause := firstPause; ; pause *= 2 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(e.life), patience)
		err := e.Deliver(ctx, channel, text)
		if cancel(); err == nil || pause > lastPause || e.CheckChannel(channel) != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-e.life.Done():
			return err
		}
	}
}
