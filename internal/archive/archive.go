// Package archive writes and reads a whole Memory as one tar.gz file.
// docs/moving.md specifies it.
//
// The Memory's files have their own names, so `tar x` gives a folder that opens.
// The archive's own entries are a header, first, and the checksums, last. So it
// is written and verified as a stream, and one that was cut short shows it.
package archive

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// Format is the version of the archive's layout that this build writes.
const Format = 1

const (
	ownDir     = ".satchel-archive"
	headerName = ownDir + "/header.json"
	sumsName   = ownDir + "/SHA256SUMS"
	// skippedName lists what the Memory had and an archive cannot hold.
	skippedName = ownDir + "/skipped.json"
	// failureName takes the place of the checksums if the writer gave up, and says why.
	failureName = ownDir + "/failure.txt"
)

// The kinds of archive. Only a move's may come to life without a claim.
const (
	Backup = "backup"
	Move   = "move"
)

// Header says what an archive is.
type Header struct {
	Format    int       `json:"format"`
	Kind      string    `json:"kind"`
	MemoryID  string    `json:"memory_id"`
	CreatedAt time.Time `json:"created_at"`
}

// Summary is what an archive holds, or what has been read of it so far.
type Summary struct {
	Header
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// Skipped describes each thing that was left out.
	Skipped []string `json:"skipped"`
}

// sumLine is a file's line as sha256sum writes it, without the newline.
func sumLine(sum []byte, name string) string {
	if !strings.ContainsAny(name, "\\\n\r") {
		return fmt.Sprintf("%x  %s", sum, name)
	}
	return fmt.Sprintf("\\%x  %s", sum, strings.NewReplacer("\\", `\\`, "\n", `\n`, "\r", `\r`).Replace(name))
}

// nameIn returns the name in a line of sumLine's.
func nameIn(line string) string {
	_, name, _ := strings.Cut(line, "  ")
	if !strings.HasPrefix(line, `\`) {
		return name
	}
	return strings.NewReplacer(`\\`, "\\", `\n`, "\n", `\r`, "\r").Replace(name)
}

// staysInside reports whether a link leads to a place in the folder. Its target
// must be clean, since ".." after a name that is itself a link could lead anywhere.
func staysInside(name, target string) bool {
	return target == path.Clean(target) && !path.IsAbs(target) && filepath.IsLocal(path.Join(path.Dir(name), target))
}
