package memory

import (
	"io"

	"github.com/go-json-experiment/json"
)

// ReadBackward shows a log's records from the last to the first, for as long as
// more says so. It starts before an offset that it returned earlier, or with 0 at
// the end. It returns where the last record shown starts, and how many lines were damaged.
func ReadBackward[T any](m *Memory, name string, before int64, more func(T) bool) (start int64, damaged int, err error) {
	f, err := m.root.Open(name)
	if err != nil {
		return 0, 0, storageError("read", name, err)
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if start = size; before > 0 {
		start = min(before, size)
	}
	for err == nil && start > 0 {
		end := start
		var line []byte
		if line, err = lineBefore(f, end); err != nil {
			break
		}
		start = end - int64(len(line))
		var record T
		switch line = recordIn(line); {
		case len(line) == 0:
		case json.Unmarshal(line, &record) == nil:
			if !more(record) {
				return start, damaged, nil
			}
		case end < size: // a torn last line was never acknowledged
			damaged++
		}
		start = max(start-1, 0)
	}
	return 0, damaged, storageError("read", name, err)
}
