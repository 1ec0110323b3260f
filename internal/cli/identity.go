package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/pap"
)

const identityGuide = `Companies fetch two public files to check who your agent is. They hold no secret, and any
static HTTPS site can host them. With no site of your own, GitHub Pages is free:

  1. At https://github.com/new, make a public repository named USER.github.io, where USER is
     your user name in lower case. Every company will see that name, so if it gives away more
     than you like, make a free organization with another, and use that as USER.
  2. satchel identity set https://USER.github.io/agent.json
  3. satchel identity export ./identity
  4. On the repository's page choose "uploading an existing file", drop in agent.json and
     jwks.json from ./identity, and commit.
  5. Under Settings, Pages, see that it deploys from the branch main. That takes a few minutes.
  6. satchel identity check

Whoever can change those files can pose as your agent, so guard that account well.
If your Gateway has a public HTTPS address, it can host them itself:

  satchel identity set https://YOUR-GATEWAY/agent.json --serve`

func (a *app) identityCommand() *cobra.Command {
	return group("identity", "Say who your agent is to companies", a.identitySetCommand(), a.identityInspectCommand(),
		a.offline("guide", "Show how to get an identity with no server of your own", cobra.NoArgs, func(context.Context, []string) error {
			return a.saidf(identityGuide, "%s", identityGuide)
		}),
		a.command("export DIR", "Write agent.json and jwks.json, which hold nothing secret", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			files, err := exportIdentity(g, args[0])
			if err != nil {
				return err
			}
			return a.result(files, func(w io.Writer) {
				for _, f := range files {
					fmt.Fprintf(w, "Host %s at %s\n", f.File, f.URL)
				}
			})
		}),
		a.command("check", "Compare what is published with what should be", cobra.NoArgs, system.AtLength, func(g api, _ []string) error {
			found, err := get[gateway.List[pap.Difference]](g, "/identity/differences")
			if err != nil {
				return err
			}
			return failIfFatal(found.Items, a.result(found.Items, func(w io.Writer) {
				fmt.Fprintln(w, choose(len(found.Items) == 0, "Your identity is published as it should be.", "What is published is not what `satchel identity export DIR` writes:"))
				differenceFields(w, found.Items)
			}))
		}),
		a.command("rotate", "Replace the agent's key, in two steps; no sign-in is lost", cobra.NoArgs, system.AtLength, func(g api, _ []string) error {
			p, err := call[company.Published](g, http.MethodPost, "/identity/rotation", nil)
			if err != nil {
				return err
			}
			const publish = "Host what `satchel identity export DIR` now writes"
			if p.NextKey != "" {
				return a.saidf(p, "Made the next key, %s. %s. Companies may keep the old files for an hour; after that, run `satchel identity rotate` again.",
					p.NextKey, choose(p.Served, "The Gateway publishes it beside the present one", publish))
			}
			return a.saidf(p, "The new key signs from now on, and the old one is forgotten. %s.", choose(p.Served, "The Gateway no longer publishes it", publish+", so that companies stop trusting it"))
		}))
}

func (a *app) identitySetCommand() *cobra.Command {
	var body company.Identity
	var c *cobra.Command
	c = a.command("set CLIENT_ID_URL", "Say where agent.json will be hosted; nothing is fetched", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		earlier, _ := get[company.Published](g, "/identity") // there may be none
		if body.ClientID = args[0]; !c.Flags().Changed("serve") {
			body.Served = earlier.Served && earlier.Metadata.ClientID == args[0]
		}
		published, err := call[company.Published](g, http.MethodPut, "/identity", body)
		if err != nil {
			return err
		}
		if earlier.Metadata != nil && earlier.Metadata.ClientID != args[0] {
			a.notef("Companies will see a new agent, and you will need to sign in again. Setting %s again brings the old sign-ins back.", earlier.Metadata.ClientID)
		}
		return a.saidf(published.Metadata, "Your agent is %s. Next, %s, and run `satchel identity check`.", args[0],
			choose(body.Served, "keep `satchel serve` running at that address", "host there what `satchel identity export DIR` writes"))
	})
	c.Flags().StringVar(&body.Name, "name", "", "the `name` that companies show for your agent (default satchel)")
	c.Flags().BoolVar(&body.Served, "serve", false, "the URL is the Gateway's own /agent.json, which then publishes the files and takes the answers of Direct Sign-In")
	return c
}

func (a *app) identityInspectCommand() *cobra.Command {
	var body gateway.Lookup
	c := a.command("inspect CLIENT_ID_URL", "Check anyone's identity, as a company would", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
		body.Address = args[0]
		report, err := call[pap.Report](g, http.MethodPost, "/identity/inspections", body)
		if err != nil {
			return err
		}
		return failIfFatal(report.Problems, a.result(report, func(w io.Writer) {
			fmt.Fprintln(w, plain.Line(args[0]))
			if m := report.Metadata; m != nil {
				field(w, "Name", plain.Quoted(plain.Brief(m.Name, 80))+", by its own word")
				field(w, "Callbacks", firstFew(m.RedirectURIs)...)
			}
			var keys []string
			for _, key := range report.Keys {
				keys = append(keys, cmp.Or(key.Algorithm, "unusable")+" "+plain.Brief(key.ID, 80))
			}
			field(w, "Keys", firstFew(keys)...)
			if differenceFields(w, report.Problems); len(report.Problems) == 0 {
				field(w, "Verdict", "every check passed")
			}
		}))
	})
	c.Flags().BoolVar(&body.AllowPrivate, "allow-private", false, allowPrivateHelp)
	return c
}

func differenceFields(w io.Writer, differences []pap.Difference) {
	for _, d := range differences {
		field(w, choose(d.Fatal, "Problem", "Warning"), d.URL, d.What)
	}
}

func failIfFatal(differences []pap.Difference, err error) error {
	if err == nil && slices.ContainsFunc(differences, func(d pap.Difference) bool { return d.Fatal }) {
		return errReported
	}
	return err
}

type hosted struct {
	File string `json:"file"`
	URL  string `json:"url"`
}

func exportIdentity(g api, dir string) ([]hosted, error) {
	published, err := get[company.Published](g, "/identity")
	if err != nil {
		return nil, err
	}
	// They are for a web server to read, which is often another user.
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	files := []hosted{{filepath.Join(dir, "agent.json"), published.Metadata.ClientID}, {filepath.Join(dir, "jwks.json"), published.Metadata.JWKSURI}}
	for i, document := range []any{published.Metadata, published.Keys} {
		data, err := json.Marshal(document, jsontext.WithIndent("  "))
		if err == nil {
			err = os.WriteFile(files[i].File, append(data, '\n'), 0o644)
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
