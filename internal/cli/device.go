package cli

import (
	"cmp"
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) deviceCommand() *cobra.Command {
	return group("device", "Use this Memory from your other machines",
		a.command("add NAME", "Make a code that pairs another machine, whose commands then count as yours", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			added, err := call[gateway.Device](g, http.MethodPost, "/devices", gateway.NewDevice{Name: args[0]})
			if err != nil {
				return err
			}
			a.notef("Within ten minutes%s, run this on %s:", choose(added.Server == "", ", and once `satchel serve` runs here", ""), added.Name)
			return a.saidf(added, "satchel device pair --server %s %s", cmp.Or(added.Server, "URL"), added.Code)
		}),
		a.offline("pair CODE", "Pair this machine with the server that --server names", cobra.ExactArgs(1), a.pair),
		a.command("list", "List the paired machines", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return list(a, g, "/devices", "No device yet; `satchel device add NAME` pairs one.", "NAME PAIRED ADDED", func(d gateway.Device) []string {
				return []string{d.Name, choose(d.Paired, "yes", "not yet"), when(d.AddedAt)}
			})
		}),
		a.command("revoke NAME", "End a machine's pairing", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			if err := g.do(http.MethodDelete, path("devices", args[0]), nil); err != nil {
				return err
			}
			return a.saidf(named{Name: args[0], Status: "revoked"}, "Revoked %s.", args[0])
		}))
}

func (a *app) pair(ctx context.Context, args []string) error {
	if a.remoteServer() == "" {
		return problem.New(problem.Invalid, "name the server with --server, as `satchel device add` printed it")
	}
	remote, err := system.NewRemote(a.remoteServer())
	if err != nil {
		return err
	}
	file, err := pairingFile(remote)
	if err != nil {
		return err
	}
	paired, err := call[gateway.Device](api{ctx: ctx, transport: remote, passphrase: a.passphrase}, http.MethodPost, "/devices/pairing", gateway.Pairing{Code: args[0]})
	if err == nil {
		err = memory.WriteOutside(file, []byte(paired.Token+"\n"))
	}
	if err != nil {
		return err
	}
	return a.saidf(named{Name: paired.Name, Status: "paired"}, "Paired as %s. Give --server %s to any command, or:\n  export SATCHEL_SERVER=%[2]s", paired.Name, remote.Name)
}
