package program

import "sync"

// Reconfine stops agents' own servers. Each starts again, under the rules as
// they are then, when it is next called.
func (s *Programs) Reconfine() {
	var stopping sync.WaitGroup
	s.mu.Lock()
	for _, runners := range s.runners {
		for _, r := range runners {
			if r.server != nil && r.Server.URL == "" {
				stopping.Go(r.server.Stop)
			}
		}
	}
	s.mu.Unlock()
	stopping.Wait()
}
