package importer

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/model"
)

const wasPurged = "you purged it"

// purgedFile lists a file as skipped if it, or a folder above it, was purged.
func (j *job) purgedFile(name string) bool {
	purged := j.purges.Has(name)
	if purged {
		j.skip(name, wasPurged+", or a folder that it is in")
	}
	return purged
}

// dropPurgedBranches removes each purged branch, with all that follows from it.
func (j *job) dropPurgedBranches(c *Conversation, what string) {
	dropped := map[string]bool{}
	for i, chain := range c.Chains {
		from := 0
		if !dropped[chain.After] { // a branch has the ID of its first message
			from = slices.IndexFunc(chain.Messages, func(m *model.Message) bool {
				return j.purges.HasConversation("conv" + strings.TrimPrefix(m.ID, "msg"))
			})
		}
		if from < 0 {
			continue
		}
		for _, m := range chain.Messages[from:] {
			dropped[m.ID] = true
		}
		c.Chains[i].Messages = chain.Messages[:from]
		j.skip(what+" (branch)", wasPurged)
	}
}
