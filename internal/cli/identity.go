package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) identityCommand() *cobra.Command {
	var name string
	set := a.command("set CLIENT_ID_URL", "Say where agent.json will be hosted; nothing is fetched", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
		earlier, _ := get[company.Published](g, "/identity") // there may be none
		published, err := call[company.Published](g, http.MethodPut, "/identity", company.Identity{ClientID: args[0], Name: name})
		if err != nil {
			return err
		}
		if earlier.Metadata != nil && earlier.Metadata.ClientID != args[0] {
			a.notef("Companies will see a new agent, and you will need to sign in again. Setting %s again brings the old sign-ins back.", earlier.Metadata.ClientID)
		}
		return a.saidf(published.Metadata, "Your agent is %s. Next, host there what `satchel identity export DIR` writes.", args[0])
	})
	set.Flags().StringVar(&name, "name", "", "the `name` that companies show for your agent (default satchel)")

	return group("identity", "Say who your agent is to companies", set,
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
		}))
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
