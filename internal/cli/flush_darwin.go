package cli

import "golang.org/x/sys/unix"

// flushInput discards what has been typed at a terminal and not yet read.
func flushInput(fd int) error { return unix.IoctlSetPointerInt(fd, unix.TIOCFLUSH, unix.TCIFLUSH) }
