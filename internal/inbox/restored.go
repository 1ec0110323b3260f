package inbox

import (
	"errors"

	"github.com/satchel/satchel/internal/id"
)

// ExpireAll ends every open approval, and returns how many there were. It is for
// a restored backup: the Memory went on after it, and may have acted on them.
func (in *Inbox) ExpireAll() (count int, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	all, _ := readAll[*Approval](in.memory, openDir) // a damaged one cannot be approved either
	for _, a := range all {
		if a != nil && id.Valid("apr", a.RequestID) && (a.Status == Pending || a.Status == Approved) {
			count++
			err = errors.Join(err, in.settle(a, Expired, "", "the Memory was restored from a backup"))
		}
	}
	return count, err
}
