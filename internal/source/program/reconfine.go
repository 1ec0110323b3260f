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

// Stop stops one agent's servers. Those that are still allowed start again when they are next called.
func (s *Programs) Stop(agentName string) {
	s.mu.Lock()
	runners := s.runners[agentName]
	delete(s.runners, agentName)
	s.mu.Unlock()
	for _, r := range runners {
		r.close()
	}
}
