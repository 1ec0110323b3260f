package e2e

import (
	"io"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// disk knows what of a directory tree would outlast a power cut. The real tree
// stands for the kernel's cache. Nothing in it counts until it is synced, so a
// write that the disk never heard of is lost like any other.
type disk struct {
	dir    string
	root   *inode
	inodes map[uint64]*inode
	// changes are those to directories since the disk was mounted, in order.
	changes []*dirChange
}

type inode struct {
	// file is held open so that its number is not used again. A link has none.
	file *os.File
	mode fs.FileMode
	// synced is a file's bytes at its last sync, or a link's target.
	synced []byte
	// mounted and seen are a directory's entries at first, and when it was last looked at.
	mounted, seen map[string]*inode
}

type dirEntry struct {
	dir  *inode
	name string
}

// dirChange reaches the disk whole or not at all. A rename has two entries, and one that goes has a nil inode.
type dirChange struct {
	entries map[dirEntry]*inode
	synced  bool
}

// mountDisk takes all that is in dir to be on the disk.
func mountDisk(dir string) *disk {
	d := &disk{dir: dir, inodes: map[uint64]*inode{}}
	d.root = d.inodeAt(dir)
	d.lookBelow(d.root)
	for _, n := range d.inodes {
		if n.mounted = maps.Clone(n.seen); n.mode.IsRegular() {
			n.synced = n.cached()
		}
	}
	d.changes = nil
	return d
}

func (d *disk) unmount() {
	for _, n := range d.inodes {
		n.file.Close()
	}
}

// inodeAt returns nil if there is nothing at the path, or only a socket.
func (d *disk) inodeAt(path string) *inode {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
		return nil
	}
	number := info.Sys().(*syscall.Stat_t).Ino
	if n := d.inodes[number]; n != nil {
		return n
	}
	n := &inode{mode: info.Mode(), seen: map[string]*inode{}}
	if n.mode&fs.ModeSymlink != 0 {
		n.synced = []byte(must(os.Readlink(path)))
	} else if n.file, err = os.Open(path); err != nil { // another thread has removed it
		return nil
	}
	d.inodes[number] = n
	return n
}

func (n *inode) cached() []byte {
	return must(io.ReadAll(io.NewSectionReader(n.file, 0, math.MaxInt64)))
}

// differences returns the entries of a directory that have changed since it was last looked at.
func (d *disk) differences(dir *inode) map[dirEntry]*inode {
	path, changed := fdPath(os.Getpid(), uint64(dir.file.Fd())), map[dirEntry]*inode{}
	before := dir.seen
	dir.seen = map[string]*inode{}
	for name := range before {
		changed[dirEntry{dir, name}] = nil
	}
	entries, _ := os.ReadDir(path) // one that was removed has none
	for _, e := range entries {
		if n := d.inodeAt(path + "/" + e.Name()); n != nil {
			dir.seen[e.Name()], changed[dirEntry{dir, e.Name()}] = n, n
		}
	}
	maps.DeleteFunc(changed, func(e dirEntry, n *inode) bool { return before[e.name] == n })
	return changed
}

// look notes each change to a directory as one that could reach the disk by itself.
func (d *disk) look(dir *inode) {
	if dir == nil || !dir.mode.IsDir() {
		return
	}
	changed := d.differences(dir)
	var names []string
	for e := range changed {
		names = append(names, e.name)
	}
	slices.Sort(names)
	for _, name := range names {
		e := dirEntry{dir, name}
		d.changes = append(d.changes, &dirChange{entries: map[dirEntry]*inode{e: changed[e]}})
	}
}

func (d *disk) lookBelow(dir *inode) {
	d.look(dir)
	for _, name := range slices.Sorted(maps.Keys(dir.seen)) {
		d.lookBelow(dir.seen[name])
	}
}

func (d *disk) rename(from, to string) error {
	source, target := d.inodeAt(filepath.Dir(from)), d.inodeAt(filepath.Dir(to))
	d.look(source)
	d.look(target)
	if err := syscall.Rename(from, to); err != nil {
		return err
	}
	moved := source.seen[filepath.Base(from)]
	delete(source.seen, filepath.Base(from))
	target.seen[filepath.Base(to)] = moved
	d.changes = append(d.changes, &dirChange{entries: map[dirEntry]*inode{{source, filepath.Base(from)}: nil, {target, filepath.Base(to)}: moved}})
	return nil
}

// sync keeps a file's bytes and not its name, or a directory's names and not their bytes.
func (d *disk) sync(n *inode) {
	if n.mode.IsRegular() {
		n.synced = n.cached()
		return
	}
	d.look(n)
	for _, c := range d.changes {
		for e := range c.entries {
			c.synced = c.synced || e.dir == n
		}
	}
}

// remains puts in the tree's place what a power cut leaves. With no luck, that is only what was synced.
func (d *disk) remains(luck *rand.Rand) {
	if luck != nil {
		d.lookBelow(d.root)
	}
	// A change that is kept brings with it the earlier ones to the same names.
	final := map[dirEntry]*inode{}
	for _, c := range slices.Backward(d.changes) {
		kept := c.synced || luck != nil && luck.IntN(2) == 0
		for e := range c.entries {
			_, later := final[e]
			kept = kept || later
		}
		for e, n := range c.entries {
			if _, later := final[e]; kept && !later {
				final[e] = n
			}
		}
	}
	var write func(path string, n *inode)
	write = func(path string, n *inode) {
		switch {
		case n == nil:
		case n.mode.IsRegular():
			must(0, os.WriteFile(path, n.torn(luck), n.mode.Perm()))
		case n.mode.IsDir():
			must(0, os.Mkdir(path, n.mode.Perm()))
			entries := map[string]*inode{}
			maps.Copy(entries, n.mounted)
			for e, child := range final {
				if e.dir == n {
					entries[e.name] = child
				}
			}
			for _, name := range slices.Sorted(maps.Keys(entries)) {
				write(filepath.Join(path, name), entries[name])
			}
		default:
			must(0, os.Symlink(string(n.synced), path))
		}
	}
	must(0, os.RemoveAll(d.dir))
	write(d.dir, d.root)
}

// torn returns a file's bytes as new up to some place, and as they were synced
// after it. If it has grown, it ends there, or has its new length and zeros.
func (n *inode) torn(luck *rand.Rand) []byte {
	if luck == nil {
		return n.synced
	}
	cached, same := n.cached(), 0
	for same < min(len(cached), len(n.synced)) && cached[same] == n.synced[same] {
		same++
	}
	if same == len(cached) && same == len(n.synced) || luck.IntN(4) == 0 {
		return cached
	}
	end := same + luck.IntN(len(cached)-same+1)
	if end < len(n.synced) { // a disk overwrites a sector whole or not at all
		end -= end % 512
	}
	data := slices.Concat(cached[:end], n.synced[min(end, len(n.synced)):])
	if luck.IntN(3) == 0 {
		data = append(data, make([]byte, max(len(cached)-len(data), 0))...)
	}
	return data
}
