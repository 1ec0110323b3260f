package memory

import "github.com/satchel/satchel/internal/problem"

// Recall returns the text of a version in a document's history.
func (m *Memory) Recall(p Path, version string) (string, error) {
	data, _, err := m.recall(p, version)
	if err != nil {
		return "", err
	}
	return Decode(p.String(), data)
}

// Previous returns the newest version in a document's history that it does not
// have now: the one to restore in order to undo a change or a deletion.
func (m *Memory) Previous(p Path) (string, error) {
	now, err := m.load(p)
	if err != nil {
		return "", err
	}
	versions, _, err := m.History(p)
	if err != nil {
		return "", err
	}
	for _, v := range versions {
		if v.Version != "" && v.Version != now.version {
			return v.Version, nil
		}
	}
	return "", problem.New(problem.NotFound, "%s has no earlier version", p)
}
