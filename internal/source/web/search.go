package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

// maxResults is about what SearXNG puts on a page with its default engines.
const maxResults = 20

type searchArguments struct {
	Query     string `json:"query"`
	Page      int    `json:"page"`
	TimeRange string `json:"time_range"`
}

// provider is a SearXNG instance.
type provider struct {
	url       string
	transport func() (http.RoundTripper, error)
}

func (w *Web) provider(s Search) provider {
	return provider{url: s.URL, transport: sync.OnceValues(func() (http.RoundTripper, error) { return w.Broker.Transport(broker.Service{URL: s.URL}) })}
}

// results is SearXNG's answer.
type results struct {
	Results []struct {
		URL       string `json:"url"`
		Title     string `json:"title"`
		Content   string `json:"content"`
		Published string `json:"publishedDate"`
	} `json:"results"`
	// Unresponsive holds each engine that failed, and why.
	Unresponsive [][]string `json:"unresponsive_engines"`
}

func (w *Web) searchTool(s Search) *tool.Tool {
	p, origin := w.provider(s), name
	if u, err := parseURL(s.URL); err == nil {
		origin = originOf(u)
	}
	return &tool.Tool{
		Name:        name + "_search",
		Description: "Search the web.",
		Parameters: jsontext.Value(`{"type":"object","properties":{"query":{"type":"string","pattern":"\\S","maxLength":400},"page":{"type":"integer","minimum":1,"maximum":20},` +
			`"time_range":{"type":"string","enum":["day","month","year"]}},"required":["query"],"additionalProperties":false}`),
		Effect: tool.Read, Origin: origin, Service: name,
		// The owner accepted that this provider hears queries.
		Harmless: func(tool.Call) bool { return true },
		Run: tool.Typed(func(ctx context.Context, call tool.Call, args searchArguments) (tool.Result, error) {
			found, err := p.query(ctx, args)
			if err != nil {
				return tool.Result{}, err
			}
			text, urls, err := found.list()
			w.given.note(call.ConversationID, urls)
			return tool.Result{Value: tool.Quote(text)}, err
		}),
	}
}

func (p provider) query(ctx context.Context, args searchArguments) (*results, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took more than %v", timeout))
	defer cancel()
	transport, err := p.transport()
	if err != nil {
		return nil, err
	}
	query := url.Values{"q": {args.Query}, "format": {"json"}, "pageno": {strconv.Itoa(max(args.Page, 1))}}
	if args.TimeRange != "" {
		query.Set("time_range", args.TimeRange)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+"/search?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "satchel")
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("SearXNG at %s cannot be reached: %s", p.url, plain.Brief(err.Error(), 300))
	}
	found := new(results)
	switch body, unread := pap.ReadBody(resp, maxPage); {
	case resp.StatusCode == http.StatusForbidden:
		err = errors.New(answered(resp) + "; add json to search.formats in its settings.yml")
	case resp.StatusCode == http.StatusTooManyRequests:
		err = errors.New(answered(resp) + "; try later, or let this machine past its limiter")
	case resp.StatusCode/100 == 3: // a query goes to the provider that the owner accepted, and nowhere else
		err = errors.New(answered(resp) + ", and a search follows no redirect; check the address, and leave !! out of the query")
	case resp.StatusCode != http.StatusOK:
		err = errors.New(answered(resp))
	case unread != nil:
		err = unread
	case json.Unmarshal(body, found, jsontext.AllowInvalidUTF8(true)) != nil || found.Results == nil:
		err = errors.New("its answer is not the JSON of SearXNG; check the address")
	}
	if err != nil {
		return nil, fmt.Errorf("SearXNG at %s: %w", p.url, err)
	}
	return found, nil
}

// list writes the results for a model, and returns their addresses.
func (r *results) list() (text string, urls []*url.URL, err error) {
	var entries, failed []string
	for _, result := range r.Results {
		u, err := parseURL(result.URL)
		if err != nil || len(urls) == maxResults { // some engines give magnet links, or none
			continue
		}
		title := plain.Brief(result.Title, 200)
		if day, _, _ := strings.Cut(result.Published, "T"); day != "" {
			title += " (" + plain.Brief(day, 20) + ")"
		}
		urls, entries = append(urls, u), append(entries, strings.TrimSpace(title+"\n"+u.String()+"\n"+plain.Brief(result.Content, 300)))
	}
	for _, engine := range r.Unresponsive {
		failed = append(failed, strings.Join(engine, ": "))
	}
	switch why := plain.Brief(strings.Join(failed, "; "), 400); {
	case len(entries) == 0 && why != "": // SearXNG answers 200 even when every engine has failed
		return "", nil, fmt.Errorf("there are no results, but that may be because engines failed (%s); try again later", why)
	case len(entries) == 0:
		entries = []string{"No results."}
	case why != "":
		entries = append(entries, "Some engines failed ("+why+").")
	}
	return strings.Join(entries, "\n\n"), urls, nil
}
