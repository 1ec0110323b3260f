package shop

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"

	"github.com/satchel/satchel/pap"
)

const (
	demoAccount = "demo-customer"
	cookieName  = "__Host-customer"
)

const signInPage = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in to ` + Name + `</title>
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
  main { max-width: 26.5rem; margin: 6vh auto; padding: 0 .75rem }
  h1 { font-size: 1.35rem; line-height: 1.3 }
  form { display: grid }
  button { padding: .65rem 1rem; border: 0; border-radius: .5rem; background: #1d5fd1; color: white; font: inherit; font-weight: 600; cursor: pointer }
</style>
<main>
<h1>Sign in to ` + Name + `</h1>
<p>This is a demo shop. It has one customer, who needs no password.</p>
<form method="post" action="/sign-in">
<input type="hidden" name="user_code" value="%s">
<button>Sign in as the demo customer</button>
</form>
</main>
`

// customer is where a real shop would check its own session cookie.
func (s *Shop) customer(w http.ResponseWriter, r *http.Request) (string, bool) {
	if cookie, err := r.Cookie(cookieName); err == nil && cookie.Value == s.cookie {
		return demoAccount, true
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'")
	_, _ = fmt.Fprintf(w, signInPage, html.EscapeString(r.FormValue("user_code"))) // the browser has gone
	return "", false
}

func (s *Shop) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 4096)
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: s.cookie, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	http.Redirect(w, r, "/connect?user_code="+url.QueryEscape(r.PostFormValue("user_code")), http.StatusSeeOther)
}

// AnswerAsCustomer plays the demo customer at a browser: it opens a sign-in
// link, signs in, and on the consent page connects the agent or declines.
func AnswerAsCustomer(ctx context.Context, transport http.RoundTripper, link string, allow bool) error {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return err
	}
	browser := &http.Client{Transport: transport, Jar: jar}
	answer, want := "decline", "Not connected"
	if allow {
		answer, want = "allow", "Connected"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	for range 3 { // the sign-in page, the consent page, and the result
		if err != nil {
			return err
		}
		var page string
		var at *url.URL
		if page, at, err = load(browser, req); err != nil || strings.Contains(page, "<h1>"+want+"</h1>") {
			return err
		}
		req, err = submit(ctx, page, at, answer)
	}
	return errors.New("the shop's pages did not lead to an answer")
}

func load(browser *http.Client, req *http.Request) (string, *url.URL, error) {
	resp, err := browser.Do(req)
	if err != nil {
		return "", nil, err
	}
	page, err := pap.ReadBody(resp, pap.MaxDocument)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the shop's page answered %s", resp.Status)
	}
	return string(page), resp.Request.URL, err
}

// submit fills in the one form that each of the shop's pages has.
func submit(ctx context.Context, page string, at *url.URL, answer string) (*http.Request, error) {
	form := url.Values{"answer": {answer}}
	for _, input := range regexp.MustCompile(`<input [^>]*name="([^"]*)" value="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		form.Add(input[1], html.UnescapeString(input[2]))
	}
	if action := regexp.MustCompile(`action="([^"]*)"`).FindStringSubmatch(page); action != nil {
		at = at.ResolveReference(&url.URL{Path: action[1]})
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, at.String(), strings.NewReader(form.Encode()))
	if err == nil {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return req, err
}
