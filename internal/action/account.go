package action

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
)

// chooseAccount fixes the account that a call acts as, once: an approval or a
// resend stays with it, whatever the owner has signed in to since.
func (c *call) chooseAccount() error {
	if c.account != nil || c.tool.Account == nil {
		return nil
	}
	account, err := c.tool.Account(c.forTool())
	if err == nil {
		c.account = &account
	}
	return err
}

// repeats reports whether an earlier call of the same tool asked for the same
// thing. One may name the account that the other left to be understood.
func (c *call) repeats(args jsontext.Value, account *tool.Account) bool {
	if account == nil || c.account == nil {
		return tool.SameJSON(args, c.Args)
	}
	return account.Label == c.account.Label && tool.SameJSON(unlabelled(args, account.Label), unlabelled(c.Args, account.Label))
}

func unlabelled(args jsontext.Value, label string) jsontext.Value {
	var members map[string]jsontext.Value
	if json.Unmarshal(args, &members) != nil || tool.Text(members["account"]) != label {
		return args
	}
	delete(members, "account")
	rest, _ := json.Marshal(members) // each value has just been read
	return rest
}
