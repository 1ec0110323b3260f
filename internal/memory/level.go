package memory

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/problem"
)

// Level says how far an item may go.
type Level string

// The levels, from the loosest.
const (
	// Shareable may go out as a copy, if the owner chooses.
	Shareable Level = "shareable"
	// Private is for the agents that are granted it.
	Private Level = "private"
	// Never is for the owner alone: no tool, model or search gets it.
	Never Level = "never"
)

const levelsName = "protected/levels.json"

// levelRule is the owner's word on an item and all that is in it.
type levelRule struct {
	Path  string    `json:"path"`
	Level Level     `json:"level"`
	At    time.Time `json:"at"`
}

// levelRules is keyed by folded path, so that no other spelling gets past a rule.
type levelRules map[string]levelRule

type levels struct {
	once sync.Once
	file *Watched[levelRules]
}

func (l Level) valid() bool { return l == Shareable || l == Private || l == Never }

func (m *Memory) levelRules() (levelRules, error) {
	m.levels.once.Do(func() {
		m.levels.file = Watch(m, levelsName, func([]byte) (levelRules, error) { return m.readLevels() })
	})
	if !m.seals.Levelled() && m.Absent(levelsName) {
		return nil, nil
	}
	rules, err := m.levels.file.Get()
	if errors.Is(err, fs.ErrNotExist) { // only its seal can tell whether it was deleted
		rules, err = m.readLevels()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return rules, err
}

func (m *Memory) readLevels() (levelRules, error) {
	var list []levelRule
	if err := m.seals.Read(levelsName, &list); err != nil {
		return nil, err
	}
	rules := levelRules{}
	for i, r := range list {
		item, err := ParseItem(r.Path)
		if err != nil || !r.Level.valid() {
			return nil, problem.New(problem.Damaged, "%s, rule %d, lacks a valid path or level; correct it", levelsName, i+1)
		}
		if r.Path = item; rules[Fold(item)].Level != Never {
			rules[Fold(item)] = r
		}
	}
	return rules, nil
}

// about returns the rule that decides: Never at any depth, and otherwise the nearest.
func (rules levelRules) about(name string) (nearest levelRule) {
	if len(rules) == 0 {
		return nearest
	}
	for name = Fold(path.Clean(name)); name != ""; name = name[:max(strings.LastIndexByte(name, '/'), 0)] {
		if r := rules[name]; r.Level == Never || nearest.Level == "" {
			nearest = r
		}
	}
	return nearest
}

// Withheld returns a test of whether a path from the Memory's root is never
// disclosed, by the rules as they are now. With an error, everything is.
func (m *Memory) Withheld() (func(name string) bool, error) {
	rules, err := m.levelRules()
	return func(name string) bool { return err != nil || rules.about(name).Level == Never }, err
}

// WithheldConversations returns the IDs of those that are never disclosed.
func (m *Memory) WithheldConversations() (map[string]bool, error) {
	rules, err := m.levelRules()
	withheld := map[string]bool{}
	for _, r := range rules {
		if conversationID := ConversationOf(r.Path); conversationID != "" && r.Level == Never {
			withheld[conversationID] = true
		}
	}
	return withheld, err
}

// WithheldPlaces returns where the items that have a rule of Never are on this
// machine, in the Memory and in linked folders.
func (m *Memory) WithheldPlaces() (places []string, err error) {
	rules, err := m.levelRules()
	for _, r := range rules {
		if r.Level != Never {
			continue
		}
		links, err := m.Links()
		if err != nil {
			return nil, err
		}
		places = append(places, spellings(m.Dir, r.Path)...)
		for _, l := range links {
			if rest, ok := l.below(r.Path); ok || r.Path == "files" {
				for _, place := range spellings(l.Dir, rest) {
					if actual, err := filepath.EvalSymlinks(place); err == nil {
						place = actual
					}
					places = append(places, place)
				}
			}
		}
	}
	slices.Sort(places)
	return places, err
}

// spellings returns a path below dir, and those there that differ from it only
// in case, since a level covers them all.
func spellings(dir, name string) []string {
	if name == "" || name == "." {
		return []string{dir}
	}
	first, rest, _ := strings.Cut(name, "/")
	all := spellings(filepath.Join(dir, first), rest)
	entries, _ := os.ReadDir(dir) // what is no directory has none
	for _, e := range entries {
		if e.Name() != first && Fold(e.Name()) == Fold(first) {
			all = append(all, spellings(filepath.Join(dir, e.Name()), rest)...)
		}
	}
	return all
}

// Disclosable returns an error if a path from the Memory's root is never disclosed.
func (m *Memory) Disclosable(name string) error {
	withheld, err := m.Withheld()
	if err != nil {
		return problem.New(problem.NotPermitted, "nothing is disclosed while levels cannot be checked: %w", err)
	}
	if withheld(name) {
		return problem.New(problem.NotPermitted, "%s is never disclosed; only the owner can change that, with `satchel memory level`", name)
	}
	return nil
}

// ForOwner returns the path as the owner's own commands use it, which no level stops.
func (p Path) ForOwner() Path {
	p.forOwner = true
	return p
}

func (m *Memory) reachable(p Path) error {
	if p.forOwner {
		return nil
	}
	return m.Disclosable(p.String())
}

// ItemLevel is an item's level, and the reason for it.
type ItemLevel struct {
	Path   string `json:"path"`
	Level  Level  `json:"level"`
	Reason string `json:"reason"`
}

// LevelOf returns the level of an item from ParseItem.
//
// What work writes takes the strictest level of what it has read. No work reads
// Never, and all work has read its own messages, which are private. So it is
// private until the owner adopts it, or says of that very file that it is not.
func (m *Memory) LevelOf(item string) (ItemLevel, error) {
	rules, err := m.levelRules()
	if err != nil {
		return ItemLevel{}, err
	}
	out, rule := ItemLevel{Path: item, Level: Private, Reason: "the default"}, rules.about(item)
	p, notDocument := ParsePath(item)
	if rule.Level != "" {
		out.Level, out.Reason = rule.Level, "your rule for "+rule.Path
	} else if p.Definition() {
		out.Level, out.Reason = Shareable, "the default for a definition"
	}
	if out.Level != Shareable || notDocument != nil {
		return out, nil
	}
	versions, damage, err := m.History(p)
	if len(damage) > 0 {
		out.Level, out.Reason = Private, damage[0].String()
	}
	for _, v := range versions {
		if v.Change == Adopted || Fold(rule.Path) == Fold(item) && v.At.Before(rule.At) {
			break
		}
		if v.Change != Found && v.Change != Deleted {
			out.Level, out.Reason = Private, "work that had read private things wrote to it"
		}
	}
	return out, err
}

// SetLevel makes a rule for an item from ParseItem. It need not exist yet.
func (m *Memory) SetLevel(item string, level Level) error {
	m.documents.Lock()
	defer m.documents.Unlock()
	old, err := m.levelRules()
	if err != nil {
		return err
	}
	switch p, _ := ParsePath(item); {
	case !level.valid():
		return problem.New(problem.Invalid, "the level must be shareable, private or never")
	case level == Never && p.Definition():
		return problem.New(problem.Invalid, "a definition is what its agent is given, so it cannot be never disclosed; move what is secret to files/")
	case level != Never && old.about(path.Dir(item)).Level == Never:
		return problem.New(problem.Conflict, "all of %s is never disclosed; change that, or move this out of it", old.about(path.Dir(item)).Path)
	}
	rules := levelRules{}
	maps.Copy(rules, old)
	rules[Fold(item)] = levelRule{Path: item, Level: level, At: time.Now().UTC()}
	var list []levelRule
	for _, key := range slices.Sorted(maps.Keys(rules)) {
		list = append(list, rules[key])
	}
	return m.seals.Write(levelsName, list)
}
