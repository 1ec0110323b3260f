package conversation

import (
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/plain"
)

// maxProfile is how much of the owner's profile goes into every request.
const maxProfile = 1500

// readProfile returns what the instructions say of the owner, and its origins.
// It is empty if there is no profile, or this work may not read it unasked.
func (t *turn) readProfile() (string, memory.Origins) {
	at := memory.ProfilePath()
	if t.Memory.Absent(at.String()) {
		return "", nil
	}
	d, unreadable := t.Memory.Read(at)
	if unreadable != nil || d.Text == "" {
		return "", nil
	}
	may, _ := t.Auth.Check(auth.Request{ // with an error it may not
		ActorID: t.agent.Actor.ID, Callers: t.callers(), Resources: []string{"memory:/" + at.String()}, Actions: []string{"read"}, Args: []byte(`{"path":"` + at.String() + `"}`),
	})
	if !may.Allowed || may.RequiresApproval {
		return "", nil
	}
	text := "\n\nThe owner's profile, from " + at.String() + ":\n" + plain.Start(d.Text, maxProfile)
	if len(d.Text) > maxProfile {
		text += "\n[It goes on in that file.]"
	}
	return text, d.Origins
}
