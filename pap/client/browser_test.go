package client_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

const authorizeURL = joinURL + "/authorize"

// puppet is a browser that ends where it is told to. Chromium is tested in e2e.
type puppet struct {
	at             string
	opened, failed int
}

func (p *puppet) Open(context.Context, string) (at, code string, err error) {
	p.opened++
	return p.at, fmt.Sprint("code", p.opened), nil
}

func (p *puppet) Submit(context.Context) (int, error) {
	if p.opened <= p.failed {
		return 400, nil
	}
	return 200, nil
}

func TestSection6Join(t *testing.T) {
	staged(t, func(s *stage) {
		join := func(p *puppet, signedIn bool) error {
			s.next(authorizeURL, says(204, ""), says(204, ""))
			return errorOf(s.client.Join(s.t.Context(), p, signedIn))
		}
		s.signedIn("read")
		fails(s.t, join(&puppet{at: joinURL}, true), "signed in with poppy:browser-sign-in")
		for _, elsewhere := range []string{"https://other.example/join", shopOrigin + "/reviews", "http://shop.example/join"} {
			fails(s.t, join(&puppet{at: elsewhere}, false), "nothing was authorized")
		}
		equal(s.t, "codes authorized", len(s.seen(authorizeURL)), 0)

		fails(s.t, join(&puppet{at: joinURL, failed: 1}, false), "")
		equal(s.t, "signed out, starting again", s.last(authorizeURL).body+s.last(authorizeURL).Header.Get("Authorization"), `{"code":"code2"}`)
		fails(s.t, join(&puppet{at: joinURL, failed: 2}, false), "HTTP 400")
		s.signedIn("read", pap.ScopeBrowser)
		fails(s.t, join(&puppet{at: joinURL}, true), "")
		equal(s.t, "signed in", s.last(authorizeURL).Header.Get("Authorization"), "Bearer "+accessToken)

		s.document["web"] = object{"disabled": true}
		s.restart()
		fails(s.t, join(&puppet{at: joinURL}, false), "not to browse")
	})
}

func TestOperations4OnAWebsite(t *testing.T) {
	staged(t, func(s *stage) {
		ctx := s.t.Context()
		s.next(authorizeURL, says(204, ""))
		joined := must(s.client.Join(ctx, &puppet{at: joinURL}, false))
		header := func(sid any) http.Header {
			return http.Header{pap.HeaderOperation: {fmt.Sprintf(`sid=%q, ref="op.1"`, sid)}}
		}
		equal(s.t, "another Session's", must(joined.Waiting(ctx, header("other"))), nil)
		equal(s.t, "with no header", must(joined.Waiting(ctx, nil)), nil)
		equal(s.t, "requests", len(s.seen(webOpsURL)), 0)

		ours := header(s.last(authorizeURL).claim("sid"))
		s.next(webOpsURL, refuses(pap.InvalidRequest), says(403, proposal("r1")), nil, says(204, ""), says(200, `{"operation_id":"op","status":"performed"}`), says(403, decline))
		fails(s.t, errorOf(joined.Waiting(ctx, ours)), pap.InvalidRequest)
		waiting := must(joined.Waiting(ctx, ours))
		equal(s.t, "the revision", waiting.Operation.Revision, "r1")
		equal(s.t, "recorded", describe(waiting.Approve(ctx, byUser)), "ordinary")
		equal(s.t, "the approval's body", s.last(webOpsURL).body, `{"ref":"op.1"}`)
		equal(s.t, "the status", must(waiting.Status(ctx)), pap.StatusPerformed)
		equal(s.t, "declined", describe(waiting.Approve(ctx, byUser)), "declined No.1")
		is(s.t, errorOf(waiting.Approve(ctx, byUser)), client.ErrAskUser)
	})
}
