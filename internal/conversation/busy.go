package conversation

// Busy reports whether a turn of a conversation is running or waiting.
func (s *Service) Busy(conversationID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.active[conversationID] != nil
}
