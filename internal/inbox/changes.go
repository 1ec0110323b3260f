package inbox

import (
	"sync"

	"github.com/satchel/satchel/internal/id"
)

// changes lets channels wait for the inbox, so that none has to poll it.
type changes struct {
	mu sync.Mutex
	// next and version are made when someone first asks for them.
	next    chan struct{}
	version string
}

// Changed returns a channel that is closed at the inbox's next change. Call it
// before reading the inbox, so that no change falls between the two.
func (in *Inbox) Changed() <-chan struct{} {
	_, next := in.Version()
	return next
}

// Version is Changed, with a name for the inbox as it is now.
func (in *Inbox) Version() (string, <-chan struct{}) {
	c := &in.changes
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next, c.version = make(chan struct{}), id.New("ver")
	}
	return c.version, c.next
}

// Touch wakes those who wait. Others call it for what is shown with the inbox, such as an unknown outcome.
func (in *Inbox) Touch() {
	c := &in.changes
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next != nil {
		close(c.next)
		c.next = nil
	}
}
