package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
	"os"
	"path/filepath"
	"strings"

	"github.com/satchel/satchel/internal/memory"
)

const memoryScheme = "memory:/"

// concealed returns a record's resource as the log holds it. A file's name is
// private, may be a model's own text, and must not outlive a purge, so a path
// becomes its area and a digest. The key keeps a reader from testing guesses.
func (a *Audit) concealed(r Record) string {
	name, isPath := strings.CutPrefix(r.Resource, memoryScheme)
	if !isPath || strings.HasPrefix(r.Event, "protected.") { // those name satchel's own files
		return r.Resource
	}
	area := a.areaOf(name)
	if name+"/" == area {
		return r.Resource
	}
	return memoryScheme + area + pathDigest(a.signer(), name)
}

// areaOf returns the start of a path that says nothing private, with its slash.
func (a *Audit) areaOf(name string) string {
	parts := strings.SplitN(name, "/", 4)
	if parts[0] != "files" && parts[0] != "slots" && parts[0] != "agents" {
		return ""
	}
	if parts[0] == "agents" && len(parts) > 2 && (parts[2] == "work" || parts[2] == "definition") {
		// The name of an agent that does not exist is the model's own text too.
		if _, err := os.Lstat(filepath.Join(a.memory.Dir, "agents", parts[1], "definition")); err == nil {
			return strings.Join(parts[:3], "/") + "/"
		}
	}
	return parts[0] + "/"
}

func pathDigest(h hash.Hash, name string) string {
	return "#" + string(macBy(h, []byte("path "+name)))
}

// digestsOf returns a path's digest under each key that has signed the log, or nothing if it is no path.
func (a *Audit) digestsOf(resource string) (digests []string) {
	at, err := memory.ParsePath(strings.TrimPrefix(resource, memoryScheme))
	if err != nil {
		return nil
	}
	for _, key := range a.signingKeys() {
		digests = append(digests, pathDigest(hmac.New(sha256.New, key), at.String()))
	}
	return digests
}
