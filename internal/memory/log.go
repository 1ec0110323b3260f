package memory

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Log is a JSON Lines file open for appending. It is safe for concurrent use,
// and concurrent callers of Sync share one flush to the disk.
type Log struct {
	memory *Memory
	name   string
	file   *os.File

	mu     sync.Mutex
	size   int64
	broken error // set once the file may not hold what was written

	flush  sync.Mutex
	synced int64
	listed bool // the directory entry is on the disk
}

// OpenLog opens or creates a log, and repairs a last line that a crash tore.
func (m *Memory) OpenLog(name string) (*Log, error) {
	defer m.changing(name)()
	const flags = os.O_RDWR | os.O_CREATE | os.O_APPEND
	f, err := m.root.OpenFile(name, flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeDir(m.root, path.Dir(name)); err == nil {
			f, err = m.root.OpenFile(name, flags, 0o600)
		}
	}
	if err != nil {
		return nil, storageError("open", name, err)
	}
	size, err := repair(f)
	if err != nil {
		return nil, errors.Join(storageError("repair", name, err), f.Close())
	}
	return &Log{memory: m, name: name, file: f, size: size, synced: size, listed: size > 0}, nil
}

// repair makes the file end with a whole line, and returns its size.
func repair(f *os.File) (int64, error) {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	tail, err := lineBefore(f, size)
	switch {
	case err != nil || len(tail) == 0:
		return size, err
	case jsontext.Value(recordIn(tail)).IsValid(): // only the newline is missing
		_, err = f.WriteString("\n")
		return size + 1, err
	}
	size -= int64(len(tail))
	return size, f.Truncate(size)
}

// recordIn returns a line without what an editor may add to it.
func recordIn(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark)))
}

// lineBefore returns the bytes between end and the newline before it.
func lineBefore(f *os.File, end int64) ([]byte, error) {
	for n := int64(256); ; n *= 8 {
		buf := make([]byte, min(n, end))
		if _, err := f.ReadAt(buf, end-int64(len(buf))); err != nil {
			return nil, err
		}
		if i := bytes.LastIndexByte(buf, '\n'); i >= 0 || n >= end {
			return buf[i+1:], nil
		}
	}
}

// Append writes records and returns once they are on the disk.
func (l *Log) Append(records ...any) error {
	if err := l.Write(records...); err != nil {
		return err
	}
	return l.Sync()
}

// Write adds all the records or none. They survive the process at once, and
// the machine after Sync.
func (l *Log) Write(records ...any) error {
	var lines []byte
	for _, record := range records {
		line, err := json.Marshal(record, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		if line = append(line, '\n'); lines == nil {
			lines = line
		} else {
			lines = append(lines, line...)
		}
	}
	return l.WriteLines(lines)
}

// WriteLines is Write for records that are encoded, each with its newline.
func (l *Log) WriteLines(lines []byte) error {
	defer l.memory.changing(l.name)()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken != nil {
		return l.broken
	}
	if _, err := l.file.Write(lines); err != nil {
		// Half a line would damage the next record too.
		l.broken = storageError("repair", l.name, l.file.Truncate(l.size))
		return storageError("write", l.name, err)
	}
	l.size += int64(len(lines))
	return nil
}

// Sync returns once everything written so far is on the disk.
func (l *Log) Sync() error {
	want := l.Size()
	l.flush.Lock()
	defer l.flush.Unlock()
	if l.synced >= want {
		return nil
	}
	if err := l.Err(); err != nil {
		return err
	}
	size := l.Size()
	err := l.file.Sync()
	if err == nil && !l.listed {
		err = syncDir(l.memory.root, path.Dir(l.name))
	}
	if err != nil {
		// The kernel may have dropped the pages, and would report success next time.
		l.mu.Lock()
		defer l.mu.Unlock()
		l.broken = storageError("write", l.name, err)
		return l.broken
	}
	l.synced, l.listed = size, true
	return nil
}

// Size returns the length of the file.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size
}

// Err returns the failure after which the log must be opened again, if any.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.broken
}

// Close syncs the log and closes it.
func (l *Log) Close() error { return errors.Join(l.Sync(), l.file.Close()) }

// Append adds records to a log that is not kept open.
func (m *Memory) Append(name string, records ...any) error {
	l, err := m.OpenLog(name)
	if err != nil {
		return err
	}
	return errors.Join(l.Write(records...), l.Close())
}

// Damage is a line of a log that cannot be read. It costs only that record.
type Damage struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (d Damage) String() string { return fmt.Sprintf("%s, line %d, is damaged", d.File, d.Line) }

// ReadLog returns a log's records and its damaged lines. A torn last line is
// neither: it was never acknowledged.
func ReadLog[T any](m *Memory, name string) (records []T, damage []Damage, err error) {
	damage, err = ScanLog(m, name, func(record T) bool {
		records = append(records, record)
		return true
	})
	if err != nil {
		return nil, nil, err
	}
	return records, damage, nil
}

// ScanLog is ReadLog for a caller that takes one record at a time, for as long as more says so.
func ScanLog[T any](m *Memory, name string, more func(T) bool) (damage []Damage, err error) {
	f, err := m.open(name)
	if err != nil {
		return nil, storageError("read", name, err)
	}
	defer f.Close()
	lines := bufio.NewReader(f)
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, storageError("read", name, err)
		}
		if line = recordIn(line); len(line) > 0 {
			var record T
			if json.Unmarshal(line, &record) == nil {
				if !more(record) {
					return damage, nil
				}
			} else if err == nil {
				damage = append(damage, Damage{File: name, Line: number})
			}
		}
		if err != nil {
			return damage, nil
		}
	}
}

// LastRecord decodes a log's last line without reading the rest.
func (m *Memory) LastRecord(name string, record any) error {
	f, err := m.open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	line, err := lineBefore(f, max(size-1, 0))
	if err != nil {
		return err
	}
	return json.Unmarshal(line, record)
}
