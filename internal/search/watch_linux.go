package search

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func changeTime(stat *syscall.Stat_t) time.Time { return time.Unix(stat.Ctim.Unix()) }

// watcher is an inotify queue that is read only when a search begins. The
// kernel queues an event before the write returns, so a search sees every change
// made before it. A library's background reader could not promise that.
type watcher struct {
	fd int
	// dirs gives each watch's paths in the Memory. Linked folders may overlap.
	dirs   map[int32][]string
	buffer []byte
}

// newWatcher returns nil if the system has no watcher to give.
func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &watcher{fd: fd, dirs: map[int32][]string{}, buffer: make([]byte, 16<<10)}
}

func (w *watcher) close() { _ = unix.Close(w.fd) } // nothing was written

// add watches a directory, and reports whether its changes will be told.
func (w *watcher) add(dir, name string) bool {
	const events = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_MOVE | unix.IN_DELETE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	id, err := unix.InotifyAddWatch(w.fd, dir, events)
	if err != nil { // the watch on its parent tells when it can be read
		return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES)
	}
	w.dirs[int32(id)] = append(w.dirs[int32(id)], name)
	// On these, another machine can change a file without this kernel's knowing.
	shared := []uint32{unix.NFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC}
	var disk unix.Statfs_t
	return unix.Statfs(dir, &disk) == nil && !slices.Contains(shared, uint32(disk.Type))
}

// forget stops watching a directory, and all that is in it.
func (w *watcher) forget(dir string) {
	for id, names := range w.dirs {
		if w.dirs[id] = slices.DeleteFunc(names, func(name string) bool { return within(name, dir) }); len(w.dirs[id]) == 0 {
			delete(w.dirs, id)
			_, _ = unix.InotifyRmWatch(w.fd, uint32(id)) // it goes by itself with its directory
		}
	}
}

// changes returns what has changed since it was last called, with true for
// each that is or was a directory. It is not complete if events were lost.
func (w *watcher) changes() (changed map[string]bool, complete bool) {
	changed = map[string]bool{}
	for {
		n, err := unix.Read(w.fd, w.buffer)
		if err != nil {
			return changed, errors.Is(err, unix.EAGAIN)
		}
		for events := w.buffer[:n]; len(events) > 0; {
			id, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			base := string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
			if events = events[end:]; mask&unix.IN_Q_OVERFLOW != 0 || base == "" && slices.Contains(w.dirs[id], "") {
				return nil, false
			}
			for _, dir := range w.dirs[id] {
				if name := path.Join(dir, base); wanted(name) {
					changed[name] = changed[name] || base == "" || mask&unix.IN_ISDIR != 0
				}
			}
		}
	}
}
