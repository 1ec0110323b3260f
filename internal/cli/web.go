package cli

import (
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/source/web"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) webCommand() *cobra.Command {
	var fetch web.Fetch
	fetchCommand := a.command("fetch", "Let assistant read public web pages", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		return a.webRequest(g, http.MethodPut, "/web/fetch", fetch)
	})
	fetchCommand.Flags().StringArrayVar(&fetch.AllowPrivate, "allow-private", nil, "a `HOST[:PORT]` that may be private, or use plain HTTP; repeat it for more")
	searchCommand := a.command("search URL", "Let assistant search through the SearXNG instance at URL, which then hears its queries unasked", cobra.ExactArgs(1), system.AtLength,
		func(g api, args []string) error {
			return a.webRequest(g, http.MethodPut, "/web/search", web.Search{URL: args[0]})
		})
	return group("web", "Let agents read web pages and search",
		group("on", "Turn a web tool on", fetchCommand, searchCommand),
		a.command("off [fetch|search]", "Turn a web tool off, or both", cobra.MaximumNArgs(1), system.Briefly, func(g api, args []string) error {
			return a.webRequest(g, http.MethodDelete, "/web?tool="+url.QueryEscape(strings.Join(args, "")), nil)
		}),
		a.command("status", "Show which web tools are on", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
			return a.webRequest(g, http.MethodGet, "/web", nil)
		}))
}

// webRequest sends a request, and prints the settings that it leaves.
func (a *app) webRequest(g api, method, route string, body any) error {
	s, err := call[web.Settings](g, method, route, body)
	if err != nil {
		return err
	}
	fetch, search := "off; `satchel web on fetch` turns it on", "off; `satchel web on search URL` turns it on, through a SearXNG instance"
	if s.Fetch != nil {
		fetch = strings.Join(append([]string{"on, for public HTTPS pages"}, s.Fetch.AllowPrivate...), " and ")
	}
	if s.Search != nil {
		search = "on; queries go to " + s.Search.URL + " without a question, whatever the agent has read"
	}
	return a.result(s, func(w io.Writer) {
		field(w, "Fetch", fetch)
		field(w, "Search", search)
	})
}
