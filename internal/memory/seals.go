package memory

// Seals reads and writes the files that say what agents may reach, so that an
// edit by hand counts only once the owner accepts it. The key is above this package.
type Seals struct {
	Read, Write func(name string, value any) error
	// Levelled reports whether levels have ever been set, so that their file's absence needs looking into.
	Levelled func() bool
}

// SealWith must come before any use of levels or links on an agent's behalf.
// Until then, their files are plain JSON.
func (m *Memory) SealWith(s Seals) { m.seals = s }
