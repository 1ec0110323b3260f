package connection

// Reconfine stops the servers that run on this machine. Each starts again, under
// the rules as they are then, when it is next called.
func (s *Connections) Reconfine() {
	for _, c := range s.all() {
		if c.server != nil && len(c.Command) > 0 {
			c.server.Stop()
		}
	}
}
