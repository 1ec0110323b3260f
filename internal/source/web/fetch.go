package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/html/charset"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

const (
	timeout      = 30 * time.Second
	maxRedirects = 5
	// maxPage bounds an answer once it is decompressed, and maxText what is made of it.
	maxPage = 8 << 20
	maxText = 2 << 20
)

// fetcher gets pages, with no credential, cookie or referrer.
type fetcher struct {
	private []string
	given   *given
	// guarded dials only public addresses on port 443. open is for the private hosts.
	guarded, open func() (http.RoundTripper, error)
}

func newFetcher(settings Fetch, b *broker.Broker, g *given) *fetcher {
	transport := func(allowPrivate bool) func() (http.RoundTripper, error) {
		return sync.OnceValues(func() (http.RoundTripper, error) { return b.Guarded(allowPrivate) })
	}
	return &fetcher{private: settings.AllowPrivate, given: g, guarded: transport(false), open: transport(true)}
}

func (f *fetcher) isPrivate(u *url.URL) bool { return slices.Contains(f.private, u.Host) }

func target(args jsontext.Value) (*url.URL, error) {
	var arguments struct {
		URL string `json:"url"`
	}
	if err := json.Unmarshal(args, &arguments); err != nil {
		return nil, err
	}
	return parseURL(arguments.URL)
}

func (f *fetcher) tool() *tool.Tool {
	return &tool.Tool{
		Name:        name + "_fetch",
		Description: "Read a web page as text, with its links. Copy the URL exactly.",
		Parameters:  jsontext.Value(`{"type":"object","properties":{"url":{"type":"string"}},"required":["url"],"additionalProperties":false}`),
		Effect:      tool.Read, Origin: name, Service: name,
		Destination: func(args jsontext.Value) (string, error) {
			u, err := target(args)
			if err != nil {
				return "", err
			}
			return originOf(u), nil
		},
		Harmless: func(call tool.Call) bool {
			u, err := target(call.Args)
			return err == nil && f.given.has(call, u, f.isPrivate(u)) && f.given.count(call)
		},
		Run: f.run,
	}
}

func (f *fetcher) run(ctx context.Context, call tool.Call) (result tool.Result, err error) {
	u, err := target(call.Args)
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took more than %v", timeout))
	defer cancel()
	// A made-up address may carry data, which only its own host was cleared to get.
	// That host must not pass it on, by a redirect or by repeating it as a link.
	madeUp := call.Origins.Outside() && !f.given.has(call, u, f.isPrivate(u))
	host, public := u.Host, true
	for range maxRedirects + 1 {
		// Each hop has a say in what comes back, even in an error.
		result.Origins, public = result.Origins.With(originOf(u)), public && !f.isPrivate(u)
		resp, err := f.get(ctx, u)
		if err != nil {
			return result, err
		}
		if resp.StatusCode/100 == 3 && resp.Header.Get("Location") != "" {
			_ = resp.Body.Close() // only the address matters
			if u, err = f.redirect(u, resp.Header.Get("Location")); err != nil {
				return result, err
			}
			if madeUp && u.Host != host {
				return result, fmt.Errorf("%s redirects to another host; fetch %s if that is what you want", host, u)
			}
			continue
		}
		text, err := Read(resp, u)
		if err != nil {
			return result, fmt.Errorf("%s cannot be read: %w", plain.Brief(u.String(), 200), err)
		}
		text = "URL: " + u.String() + "\n" + text
		if result.Value = tool.Quote(text); public && !madeUp {
			f.given.note(call.ConversationID, urlsIn(text))
		}
		return result, nil
	}
	return result, fmt.Errorf("the page redirects more than %d times; it may need cookies, or have no HTTPS address", maxRedirects)
}

// get sends one request. Unless the host is a private one, it changes u to HTTPS.
func (f *fetcher) get(ctx context.Context, u *url.URL) (*http.Response, error) {
	connect := f.open
	if !f.isPrivate(u) {
		connect, u.Scheme = f.guarded, "https"
	}
	transport, err := connect()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", Accept)
	req.Header.Set("User-Agent", "satchel")
	resp, err := transport.RoundTrip(req)
	if errors.Is(err, pap.ErrPrivateAddress) {
		return nil, fmt.Errorf("%s was not contacted, as it is %w; the owner can allow it with `satchel web on fetch --allow-private HOST`", u.Host, pap.ErrPrivateAddress)
	}
	if err != nil {
		return nil, fmt.Errorf("%s://%s cannot be reached: %s", u.Scheme, u.Host, plain.Brief(err.Error(), 300))
	}
	return resp, nil
}

func (f *fetcher) redirect(from *url.URL, location string) (*url.URL, error) {
	to, err := from.Parse(location)
	if err == nil && to.Host == "" {
		err = errors.New("it names no host")
	}
	if err == nil {
		to, err = parseURL(to.String())
	}
	if err != nil {
		return nil, fmt.Errorf("%s redirects to an address that cannot be followed: %s", from.Host, plain.Brief(err.Error(), 300))
	}
	// A private host trusts whoever can reach it, so no other site may aim a request there.
	if f.isPrivate(to) && !f.isPrivate(from) {
		return nil, fmt.Errorf("%s redirects to the private host %s, which a public page may not do", from.Host, to.Host)
	}
	return to, nil
}

// Accept is the header that asks for what Read reads best.
const Accept = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5"

// Read returns a response as text.
func Read(resp *http.Response, at *url.URL) (string, error) {
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return "", errors.New(answered(resp))
	}
	contentType := resp.Header.Get("Content-Type")
	kind, parameters, _ := mime.ParseMediaType(contentType) // one that cannot be read is taken for HTML, as is none
	isHTML := kind == "" || kind == "text/html" || kind == "application/xhtml+xml"
	if !isHTML && !strings.HasPrefix(kind, "text/") && !strings.HasSuffix(kind, "json") && !strings.HasSuffix(kind, "xml") && !strings.HasSuffix(kind, "yaml") {
		return "", fmt.Errorf("it is %s, and only HTML and text are read", plain.Brief(kind, 80))
	}
	body, err := pap.ReadBody(resp, maxPage)
	if err != nil || len(body) == 0 {
		return "\n" + noText, err
	}
	if !isHTML {
		contentType = "text/plain; charset=" + cmp.Or(parameters["charset"], "utf-8")
	}
	decoded, err := charset.NewReader(bytes.NewReader(body), contentType)
	if err != nil {
		return "", err
	}
	if body, err = io.ReadAll(decoded); err != nil {
		return "", err
	}
	if bytes.IndexByte(body[:min(len(body), 1024)], 0) >= 0 {
		return "", errors.New("it is not text")
	}
	text := strings.TrimPrefix(string(body), "\ufeff")
	if isHTML {
		text = readable(text, at)
	} else {
		text = "\n" + text
	}
	if len(text) > maxText {
		text = plain.Start(text, maxText) + fmt.Sprintf("\n\n(The text is cut here, at the limit of %d MiB.)", maxText>>20)
	}
	return plain.Text(text), nil
}

// answered describes a response that is not a success.
func answered(resp *http.Response) string {
	text := strings.TrimSpace(fmt.Sprintf("it answered HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
	if wait := resp.Header.Get("Retry-After"); wait != "" {
		text += " (Retry-After: " + plain.Brief(wait, 40) + ")"
	}
	return text
}
