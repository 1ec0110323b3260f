package slot

// FoldersOf returns the folders that go by an agent's name: its own knowledge, and its mail.
func FoldersOf(agent string) []string { return []string{knowledgeOf(agent), mailbox(agent)} }

func knowledgeOf(agent string) string { return knowledgeDir + "/agents/" + agent }
