package slot

// Session is what an instance leaves to be captured. Each part is read only if it is wanted.
type Session struct {
	// Notes is the agent's own report of what mattered, and Transcript what was said.
	Notes, Transcript func() (string, error)
}

// recorder is a way to capture a session.
type recorder interface {
	// capture returns texts by their name. With an error, it returns those that it could read.
	capture(Session) (map[string]string, error)
}

// Capture returns what the owner has chosen to keep of a session.
func (s *Slots) Capture(session Session) (map[string]string, error) {
	c, err := s.choice(Capture)
	if err != nil {
		return nil, err
	}
	var by recorder = wholeSession{}
	if c.Filler == "notes" {
		by = notesAlone{}
	}
	return by.capture(session)
}

type notesAlone struct{}

func (notesAlone) capture(s Session) (map[string]string, error) {
	text, err := s.Notes()
	return map[string]string{"notes": text}, err
}

type wholeSession struct{}

func (wholeSession) capture(s Session) (map[string]string, error) {
	texts, err := notesAlone{}.capture(s)
	if err == nil {
		texts["transcript"], err = s.Transcript()
	}
	return texts, err
}
