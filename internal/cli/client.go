package cli

import (
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) clientCommand() *cobra.Command {
	var owner bool
	add := a.command("add NAME", "Make a token for a program, and print it once", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		added, err := call[gateway.Client](g, http.MethodPost, "/clients", gateway.NewClient{Name: args[0], Owner: owner})
		if err != nil {
			return err
		}
		a.notef("This token is shown only now. %s", choose(owner, "It can chat, read conversations and decide approvals.", "It has no permissions yet; --owner makes one that can chat."))
		return a.saidf(added, "%s", added.Token)
	})
	add.Flags().BoolVar(&owner, "owner", false, "let it chat, read conversations and decide approvals")
	return group("client", "Let programs use the Gateway API", add,
		a.command("list", "List the clients", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/clients", "No client yet; `satchel client add NAME` makes one.", "NAME OWNER CREATED ID", func(c gateway.Client) []string {
				return []string{c.Name, choose(c.Owner, "yes", "no"), when(c.Created), c.ID}
			})
		}),
		a.command("revoke NAME", "End a client's token for good", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			if err := g.do(http.MethodDelete, path("clients", args[0]), nil); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: "revoked"}, "Revoked %s.", args[0])
		}))
}

// ensureClient returns the client of a name, and makes it if there is none. Only a new one has its token.
func ensureClient(g api, name string) (gateway.Client, error) {
	clients, err := get[gateway.List[gateway.Client]](g, "/clients")
	if err != nil {
		return gateway.Client{}, err
	}
	if i := slices.IndexFunc(clients.Items, func(c gateway.Client) bool { return c.Name == name }); i >= 0 {
		return clients.Items[i], nil
	}
	return call[gateway.Client](g, http.MethodPost, "/clients", gateway.NewClient{Name: name})
}
