package search

import (
	"encoding/binary"
	"io/fs"
	"syscall"
)

// source is a file or a conversation in the index.
type source struct {
	id   int64
	path string
	// stamp is that of the file when it was read, or zero if it must be read again.
	stamp stamp
	// version is that of a file. agent and origins, a line each, are those of a conversation.
	version, agent, origins string
	// unread says why its text is not in the index.
	unread string
	// changed is in seconds since 1970, and size in bytes of text.
	changed, size int64
	// turn is the number of the passage that starts a conversation's last turn.
	passages, turn int
	// seen is the number of this process's last update that found the file. It is not stored.
	seen int
}

func (s *source) passageID(number int) int64 { return s.id<<numberBits | int64(number) }

// stamp changes whenever a file does. Programs can set a file's modification
// time, and those that sync folders do, but not its change time.
type stamp struct{ inode, size, changed int64 }

func stampOf(info fs.FileInfo) stamp {
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{int64(stat.Ino), info.Size(), changeTime(stat).UnixNano()}
}

// pack returns the stored form, which unpacker reads.
func (s *source) pack() (packed []byte) {
	for _, number := range []int64{s.id, s.stamp.inode, s.stamp.size, s.stamp.changed, s.changed, s.size, int64(s.passages), int64(s.turn)} {
		packed = binary.AppendUvarint(packed, uint64(number))
	}
	for _, text := range []string{s.path, s.version, s.agent, s.origins, s.unread} {
		packed = append(binary.AppendUvarint(packed, uint64(len(text))), text...)
	}
	return packed
}

// unpacker is what is left of some packed sources. Past its end, all is zero.
type unpacker string

func (u *unpacker) source() source {
	return source{
		id: u.number(), stamp: stamp{u.number(), u.number(), u.number()}, changed: u.number(), size: u.number(), passages: int(u.number()), turn: int(u.number()),
		path: u.text(), version: u.text(), agent: u.text(), origins: u.text(), unread: u.text(),
	}
}

func (u *unpacker) number() int64 {
	number, length := binary.Uvarint([]byte((*u)[:min(len(*u), binary.MaxVarintLen64)]))
	u.take(length)
	return int64(number)
}

func (u *unpacker) text() string { return u.take(int(u.number())) }

func (u *unpacker) take(length int) (start string) {
	length = min(max(length, 0), len(*u))
	start, *u = string((*u)[:length]), (*u)[length:]
	return start
}
