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

// AnswerAsCustomer plays the demo customer at a browser: it opens the link of a
// Direct or Device Sign-In, signs in, and on the consent page connects the agent or declines.
func AnswerAsCustomer(ctx context.Context, transport http.RoundTripper, link string, allow bool) error {
	return AnswerAs(ctx, transport, link, DemoCustomer, allow)
}

// AnswerAs is AnswerAsCustomer for either of the shop's accounts.
func AnswerAs(ctx context.Context, transport http.RoundTripper, link, account string, allow bool) error {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return err
	}
	browser := &http.Client{Transport: transport, Jar: jar}
	answer := "decline"
	if allow {
		answer = "allow"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	for range 2 { // the sign-in page, and the consent page
		if err != nil {
			return err
		}
		var page string
		var at *url.URL
		if page, at, err = load(browser, req); err != nil {
			return err
		}
		if req, err = submit(ctx, page, at, url.Values{"account": {account}, "answer": {answer}}); err == nil && strings.Contains(page, `name="ticket"`) {
			// What the agent's own page then says is the agent's affair.
			if _, ended, err := load(browser, req); ended == nil || ended.Host == at.Host {
				return err
			}
			return nil
		}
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
func submit(ctx context.Context, page string, at *url.URL, form url.Values) (*http.Request, error) {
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
