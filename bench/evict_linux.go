package main

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// evict drops an executable from the page cache, so that running it reads it in, as after a restart.
// How a file came there changes its page faults, and its resident memory by half.
func evict(executable string) error {
	f, err := os.Open(executable)
	if err != nil {
		return err
	}
	defer f.Close()
	return errors.Join(f.Sync(), unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
}
