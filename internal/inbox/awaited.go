package inbox

// Awaited returns how many approvals have work of this process waiting on them.
func (in *Inbox) Awaited() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.waiters)
}
