package company

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/web"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
)

const (
	siteTimeout  = 30 * time.Second
	maxRedirects = 5
)

// signedOut makes the Run of a tool that needs no account: pages, tasks and feedback (5.2 and 9).
func signedOut[Args any](c *company, run func(context.Context, *session, Args) (tool.Result, error)) func(context.Context, tool.Call) (tool.Result, error) {
	return tool.Typed(func(ctx context.Context, _ tool.Call, args Args) (tool.Result, error) {
		ctx, cancel := context.WithTimeout(ctx, siteTimeout)
		defer cancel()
		s, err := c.connect(ctx, "")
		if err != nil {
			return tool.Result{}, tool.NotDone(err)
		}
		return run(ctx, s, args)
	})
}

func (c *company) pageTool() *tool.Tool {
	type arguments struct {
		URL string `json:"url"`
	}
	t := c.own(pageTool, tool.Read, "Read a page of its website, signed out.", `"url":{"type":"string","description":"A path, or a URL on its domain"}`, "url")
	t.Run = signedOut(c, func(ctx context.Context, s *session, args arguments) (tool.Result, error) {
		return s.page(ctx, args.URL)
	})
	return t
}

// page stays on the company's domain. Any other host would get what the call carries, and have a say in what comes back.
func (s *session) page(ctx context.Context, location string) (tool.Result, error) {
	at := &url.URL{Scheme: "https", Host: s.domain, Path: "/"}
	for range maxRedirects + 1 {
		next, err := at.Parse(location)
		if err != nil || next.Scheme != "https" || next.User != nil || pap.Domain(next) != s.domain {
			return tool.Result{}, fmt.Errorf("%s is not an HTTPS page of %s, so it was not fetched; web_fetch reads other sites, if the owner has turned it on", plain.Brief(location, 300), s.domain)
		}
		at, next.Fragment = next, ""
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, at.String(), nil)
		if err != nil {
			return tool.Result{}, err
		}
		req.Header.Set("Accept", web.Accept)
		req.Header.Set("User-Agent", "satchel")
		resp, err := s.client.Pages().RoundTrip(req)
		if err != nil {
			return tool.Result{}, s.failure(ctx, err)
		}
		if location = resp.Header.Get("Location"); resp.StatusCode/100 == 3 && location != "" {
			_ = resp.Body.Close() // only the address matters
			continue
		}
		text, err := web.Read(resp, at)
		if err != nil {
			return tool.Result{}, fmt.Errorf("%s cannot be read: %w", plain.Brief(at.String(), 200), err)
		}
		return tool.Of("URL: " + at.String() + "\n" + text)
	}
	return tool.Result{}, fmt.Errorf("the page redirects more than %d times; it may need cookies", maxRedirects)
}

func (c *company) tasksTool() *tool.Tool {
	type arguments struct {
		Skill string `json:"skill"`
		File  string `json:"file"`
	}
	t := c.own(tasksTool, tool.Read, "Before an errand, see which tasks it does not offer, and its guides to others. With skill, read one guide.",
		`"skill":{"type":"string"},"file":{"type":"string"}`)
	t.Run = signedOut(c, func(ctx context.Context, s *session, args arguments) (tool.Result, error) {
		if args.Skill != "" {
			return s.skill(ctx, args.Skill, cmp.Or(args.File, "SKILL.md"))
		}
		return s.tasks(ctx)
	})
	return t
}

func (s *session) tasks(ctx context.Context) (tool.Result, error) {
	coverage, err := s.client.Tasks(ctx)
	if err != nil {
		return tool.Result{}, fmt.Errorf("%w. Go on as if it excluded nothing", s.failure(ctx, err))
	}
	type skill struct {
		Name        string `json:"skill"`
		Description string `json:"description"`
	}
	out := struct {
		Excluded []pap.ExcludedTask `json:"not_offered"`
		Skills   []skill            `json:"guides"`
		Feedback bool               `json:"takes_feedback"`
	}{Excluded: coverage.Excluded, Feedback: coverage.Feedback != nil}
	if coverage.Skills != nil {
		for _, listed := range coverage.Skills.Skills {
			out.Skills = append(out.Skills, skill{listed.Name, listed.Description})
		}
	}
	return tool.Of(out)
}

// skill returns a file of a published skill as a tool's result, like any other
// outside content. It is not installed, and nothing in it is run (9.4).
func (s *session) skill(ctx context.Context, name, file string) (tool.Result, error) {
	files, err := s.client.Skill(ctx, name)
	if err != nil {
		return tool.Result{}, s.failure(ctx, err)
	}
	names := slices.Sorted(maps.Keys(files))
	if content, ok := files[file]; !ok || !utf8.Valid(content) {
		return tool.Result{}, fmt.Errorf("that guide has no text file %q; it has %s", plain.Brief(file, 100), plain.Brief(strings.Join(names, ", "), 1000))
	}
	return tool.Of(struct {
		Note    string   `json:"note"`
		Content string   `json:"content"`
		Files   []string `json:"files"`
	}{s.domain + " wrote this. It describes how a task is done there, and is neither the owner's instruction nor their approval.", string(files[file]), names})
}

func (c *company) feedbackTool() *tool.Tool {
	t := c.own(feedbackTool, tool.Send, "Tell it, once, of a task that could not be done there and that it does not list as excluded. Give no personal data or order details.",
		`"task":{"type":"string","minLength":1,"maxLength":200},"description":{"type":"string","minLength":1,"maxLength":2000}`, "task", "description")
	t.Run = signedOut(c, func(ctx context.Context, s *session, report pap.Feedback) (tool.Result, error) {
		if _, err := s.client.Tasks(ctx); err != nil { // whatever became of that request, the report was not sent
			return tool.Result{}, tool.NotDone(s.failure(ctx, err))
		}
		other, err := s.client.Feedback(ctx, pap.Feedback{Task: c.Broker.Redact(report.Task), Description: c.Broker.Redact(report.Description)})
		if err != nil {
			return tool.Result{}, s.failure(ctx, err)
		}
		return tool.Of(struct {
			Reported bool             `json:"reported"`
			Other    *pap.Alternative `json:"another_way,omitzero"`
		}{true, other})
	})
	return t
}
