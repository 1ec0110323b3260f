package system

import (
	"context"

	"github.com/satchel/satchel/internal/memory"
)

// Check returns the error that Serve would have for these settings.
func (l Listen) Check() error {
	_, _, err := l.check()
	return err
}

// Served reports whether a `satchel serve` holds a Memory, and so is listening. It needs no key.
func Served(ctx context.Context, dir string) bool {
	m, err := memory.Open(dir)
	if err != nil {
		return false
	}
	defer func() { _ = m.Close() }() // it was only read
	return (&folder{memory: m}).holderKind(ctx) == foreground
}
