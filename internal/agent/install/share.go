package install

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/agent/store"
	"github.com/satchel/satchel/internal/leak"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
)

// Sharing says what goes in a copy besides the definition.
type Sharing struct {
	// Work names files or folders of the agent's work, from its work folder or from the Memory's root.
	Work []string `json:"work,omitempty"`
	// NotSecret names files that only look as though they held a secret.
	NotSecret []string `json:"not_secret,omitempty"`
}

// Copy is an agent, ready to be passed on.
type Copy struct {
	Name string `json:"name"`
	// Key is the thumbprint of the key that signed it, for the receiver to compare.
	Key     string    `json:"key"`
	Files   []string  `json:"files"`
	LeftOut []LeftOut `json:"left_out"`
	// Archive is a zip.
	Archive []byte `json:"archive,omitempty"`
}

// LeftOut is something that is not in a copy.
type LeftOut struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// packing is a copy that is being made.
type packing struct {
	*Packages
	Sharing
	Copy
	files  store.Tree
	finder *leak.Finder
}

// Share makes a signed copy of an agent's definition. It starts from nothing and
// adds files that pass its checks, so no other part of the Memory can get in.
func (p *Packages) Share(name string, s Sharing, by string) (Copy, error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	if _, err := p.Agents.May(name, agent.Share); err != nil {
		return Copy{}, err
	}
	k := &packing{Packages: p, Sharing: s, Copy: Copy{Name: name}, files: store.Tree{}, finder: leak.NewFinder()}
	from, err := k.definition()
	if err == nil {
		err = k.work()
	}
	if err != nil {
		return Copy{}, err
	}
	k.Files = k.files.Names()
	key, err := p.Broker.SharingKey(true)
	if err == nil {
		k.Key, err = format.Thumbprint(key.Public())
	}
	if err == nil {
		err = format.Sign(k.files, key, time.Now().UTC().Truncate(time.Second), from)
	}
	if err == nil {
		k.Archive, err = k.files.Zip()
	}
	if err != nil {
		return Copy{}, err
	}
	return k.Copy, p.Agents.Record(name, agent.Share, by)
}

// definition adds the definition, and returns where it came from.
func (k *packing) definition() ([]agent.Provenance, error) {
	dir := agent.DefinitionDir(k.Name)
	t, skipped, digest, err := k.Agents.Files(k.Name)
	if err != nil {
		return nil, err
	}
	for _, line := range skipped {
		file, reason, _ := strings.Cut(line, ": it")
		k.leave(dir+"/"+file, "it"+reason)
	}
	for _, file := range t.Names() {
		reason, err := k.refusal(dir+"/"+file, t[file].Data)
		switch {
		case err != nil:
			return nil, err
		case reason != "" && (file == "plugin.json" || file == "AGENTS.md"):
			return nil, problem.New(problem.NotPermitted, "%s/%s cannot go out, and there is no agent without it: %s", dir, file, reason)
		case reason != "":
			k.leave(dir+"/"+file, reason)
		case file != format.SignatureFile:
			k.files[file] = t[file]
		}
	}
	if err := cmp.Or(agent.ReadTree(k.files).Invalid, k.files.Check()); err != nil {
		return nil, invalid("nobody could install %s as it is (plugin.json, or a file's name): %w", dir, err)
	}
	lock, err := k.Agents.Lock(k.Name)
	if lock == nil {
		return nil, err
	}
	from := []agent.Provenance{{Source: lock.Source.Public(), Format: lock.Format, Digest: lock.Digest, Edited: digest != lock.Digest}}
	if lock.Signature != nil {
		from[0].Key, from = lock.Signature.Key, append(from, lock.Signature.From...)
	}
	return from, nil
}

// work adds the pieces that were named.
func (k *packing) work() error {
	dir := agent.WorkDir(k.Name)
	all, _ := k.filesIn(dir) // it may have none
	named := map[string]bool{}
	for _, given := range k.Work {
		piece := strings.TrimPrefix(path.Clean(given), dir+"/")
		chosen := slices.DeleteFunc(slices.Clone(all), func(file string) bool { return !under(file, piece) && piece != "." && piece != dir })
		if len(chosen) == 0 {
			return problem.New(problem.NotFound, "%s has no %q; --work names a file or folder in it", dir, given)
		}
		for _, file := range chosen {
			named[file] = true
		}
	}
	for _, file := range all {
		if !named[file] {
			continue
		}
		var data []byte
		at, unread := memory.ParsePath(dir + "/" + file)
		if unread == nil {
			data, _, unread = k.Memory.ReadBytes(at)
		}
		if unread != nil {
			k.leave(dir+"/"+file, unread.Error())
			continue
		}
		switch reason, err := k.refusal(at.String(), data); {
		case err != nil:
			return err
		case reason != "":
			k.leave(at.String(), reason)
		default:
			k.files[format.WorkDir+"/"+file] = store.File{Data: data}
		}
	}
	if rest := len(all) - len(named); rest > 0 {
		k.leave(dir, fmt.Sprintf("%d files of its work, which go only when named with --work", rest))
	}
	return k.files.Check()
}

func (k *packing) leave(name, reason string) {
	k.LeftOut = append(k.LeftOut, LeftOut{Path: plain.Line(k.Broker.Redact(name)), Reason: reason})
}

// behindLinks returns the path of a file in a folder without the links on the way, since a level belongs to a path.
func (k *packing) behindLinks(dir, file string) (string, error) {
	top, topErr := filepath.EvalSymlinks(k.abs(dir))
	actual, err := filepath.EvalSymlinks(k.abs(dir + file))
	if err := cmp.Or(topErr, err); err != nil {
		return "", problem.New(problem.Storage, "cannot check the level of %s: %w", plain.Line(dir+file), err)
	}
	rest, err := filepath.Rel(top, actual)
	return path.Join(dir, rest), err
}

// refusal says why a file of the Memory may not go out, or "". It never quotes the secret.
func (k *packing) refusal(name string, data []byte) (string, error) {
	if _, err := memory.ParsePath(name); err != nil {
		return "its level cannot be checked, since " + err.Error(), nil
	}
	inside := strings.SplitN(name, "/", 4)[3] // below agents/NAME/definition or work
	actual, err := k.behindLinks(strings.TrimSuffix(name, inside), inside)
	if err != nil {
		return "", err
	}
	for _, item := range slices.Compact([]string{actual, name}) {
		level, err := k.Memory.LevelOf(item)
		if err != nil {
			return "", err
		}
		if level.Level != memory.Shareable {
			return fmt.Sprintf("it is %s (%s); `satchel memory level %s shareable` lets it go", level.Level, level.Reason, item), nil
		}
	}
	text := name + "\n" + string(data)
	decoded := memory.Text(data)
	if len(decoded) != len(data) { // it may be UTF-16
		text += "\n" + string(decoded)
	}
	switch {
	case k.Broker.Holds(text):
		return "it holds a secret from your vault; take that out of it", nil
	case slices.Contains(k.NotSecret, name) || slices.Contains(k.NotSecret, inside):
	case leak.CredentialFile(name):
		return "a file of that name holds credentials; if it holds none, add --not-secret " + inside, nil
	default:
		if line := cmp.Or(k.finder.Line(string(decoded)), k.finder.Line(name)); line > 0 {
			return fmt.Sprintf("line %d looks like a secret; take it out, or if it is none, add --not-secret %s", line, inside), nil
		}
	}
	return "", nil
}
