package client_test

import (
	"errors"
	"net/http"
	"sync"
	"testing"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

func TestSection4_4ConcurrentCallsRefreshOnce(t *testing.T) {
	g := newRig(t).signIn("read").restart()
	before := g.saved.RefreshToken
	var calls sync.WaitGroup
	for range 16 {
		calls.Go(func() {
			if got, err := g.call(http.MethodGet); got != signedIn {
				t.Error(got, err)
			}
		})
	}
	calls.Wait()
	equal(t, "refreshes", len(g.seen(tokenPath)), 1)
	equal(t, "the rotated token is saved", g.saved.RefreshToken != before, true)
	g.restart().gets(signedIn)
}

func TestSection4_4LostAnswer(t *testing.T) {
	g := newRig(t).signIn("read").restart()
	g.next(tokenPath, g.loseAnswer)
	_, err := g.call(http.MethodPost)
	fails(t, err, "cannot get an access token")
	equal(t, "the call may have been sent", errors.Is(err, client.ErrNoAnswer), false)
	equal(t, "calls", len(g.seen(apiPath)), 0)
	g.gets(signedIn)
}

func TestSection4_4FailedSave(t *testing.T) {
	g := newRig(t).signIn("read").restart()
	before := g.saved.RefreshToken
	g.saveErr = errors.New("the disk is full")
	_, err := g.call(http.MethodGet)
	fails(t, err, "the disk is full")
	equal(t, "refreshes whose token could not be saved", len(g.seen(tokenPath)), 0)
	g.savesKnown = true
	for range 2 {
		_, err := g.call(http.MethodGet)
		fails(t, err, "the disk is full")
	}
	equal(t, "calls with an unsaved token", len(g.seen(apiPath)), 0)
	g.saveErr = nil
	g.gets(signedIn)
	equal(t, "refreshes", len(g.seen(tokenPath)), 1)
	equal(t, "the rotated token is saved", g.saved.RefreshToken != before, true)
}

func TestSection4_4RefreshAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		answer            http.HandlerFunc
		want, cause, kept string
	}{
		"disconnected":      {refuses(pap.InvalidGrant), signedOut, "", "none"},
		"not offered":       {refuses(pap.InvalidTarget), signedOut, "", "old"},
		"agent refused":     {refuses(pap.InvalidClient), "", pap.InvalidClient, "old"},
		"issuer down":       {says(500, "oops"), "", "HTTP 500", "old"},
		"not JSON":          {says(200, "<html>"), "", "not valid JSON", "old"},
		"no rotation":       {says(200, `{"token_type":"Bearer"}`), "", "no access_token", "old"},
		"rotated, unusable": {says(200, `{"refresh_token":"new"}`), "", "no access_token", "new"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t).signIn("read").restart()
			names := map[string]string{g.saved.RefreshToken: "old", "new": "new"}
			g.next(tokenPath, c.answer)
			got, err := g.call(http.MethodGet)
			fails(t, err, c.cause)
			equal(t, "the answer", got, c.want)
			kept := "none"
			if g.saved != nil {
				kept = names[g.saved.RefreshToken]
			}
			equal(t, "the refresh token kept", kept, c.kept)
			_, typed := errors.AsType[*pap.Error](err)
			equal(t, "the caller can read the refusal", typed, name == "agent refused" || name == "issuer down")
		})
	}
}

// A company that is its own issuer keeps its identifier when it drops sign-in.
func TestSection3_2IssuerRemoved(t *testing.T) {
	g := newRig(t).signIn("read").restart()
	g.next(pap.ResourceMetadataPath, http.NotFound)
	fails(t, g.client.Update(must(client.Discover(t.Context(), g.config.Transport, g.site.Domain))), "")
	g.gets(signedOut)
	fails(t, g.client.SignOut(t.Context()), "")
	equal(t, "saved", g.saved, nil)
}

func TestSection3_2AnotherIdentifierIsRefused(t *testing.T) {
	fails(t, newRig(t).client.Update(newRig(t).config.Company), "changed its identifier")
}

func TestSection4_5ResourceTokens(t *testing.T) {
	const metadataPath = pap.ResourceMetadataPath + "/api"
	own := func(g *rig, path string) http.HandlerFunc { return says(200, `{"resource":"`+g.site.Origin+path+`"}`) }
	issue := says(200, `{"access_token":"for-api","token_type":"Bearer"}`)
	usesOwn := func(g *rig) {
		calls := g.seen(apiPath)
		last := calls[len(calls)-1]
		equal(g.t, "resource", g.seen(tokenPath)[0].PostForm.Get("resource"), g.site.Origin+"/api")
		equal(g.t, "the token, with no proof", last.Header.Get("Authorization")+last.Header.Get(pap.HeaderDPoP), "Bearer for-api")
	}
	t.Run("its own token, used only there", func(t *testing.T) {
		g := newRig(t).signIn("read")
		g.next(metadataPath, own(g, "/api"))
		g.next(tokenPath, issue)
		g.next(apiPath, says(200, "ok"))
		g.gets("200 ok")
		usesOwn(g)
		g.gets(signedIn) // a Service with no metadata, which has the default token
	})
	t.Run("stale metadata", func(t *testing.T) {
		g := newRig(t).signIn("read")
		g.next(metadataPath, http.NotFound, own(g, "/api"))
		g.next(tokenPath, issue)
		g.next(apiPath, says(401, "", "WWW-Authenticate", `DPoP error="invalid_token", resource_metadata="`+g.site.Origin+metadataPath+`"`), says(200, "ok"))
		g.gets("200 ok")
		usesOwn(g)
	})
	t.Run("metadata for another resource", func(t *testing.T) {
		g := newRig(t).signIn("read")
		g.next(metadataPath, own(g, "/mcp"))
		g.gets(signedIn)
	})
	t.Run("metadata that cannot be had", func(t *testing.T) {
		g := newRig(t).signIn("read")
		for _, status := range []int{429, 500} {
			g.next(metadataPath, says(status, ""))
			_, err := g.call(http.MethodGet)
			fails(t, err, "the metadata of")
		}
	})
}

func TestSection4_5NoncesAreKeptApart(t *testing.T) {
	g := newRig(t).signIn("read").restart()
	g.next(tokenPath, says(400, `{"error":"use_dpop_nonce"}`, pap.HeaderDPoPNonce, "issuer"))
	g.next(apiPath,
		says(401, "", "WWW-Authenticate", `DPoP error="use_dpop_nonce"`, pap.HeaderDPoPNonce, "api"),
		says(401, "", "WWW-Authenticate", `DPoP error="invalid_token"`))
	g.gets(signedIn)
	for path, nonces := range map[string][]any{tokenPath: {nil, "issuer", "issuer"}, apiPath: {nil, "api", "api"}} {
		for i, want := range nonces {
			equal(t, "the nonce at "+path, claim(g.seen(path)[i], pap.HeaderDPoP, "nonce"), want)
		}
	}
}

func TestSection5_5SignOut(t *testing.T) {
	g := newRig(t).signIn("read")
	account := g.saved
	g.next(revokePath, says(500, ""))
	fails(t, g.client.SignOut(t.Context()), "HTTP 500")
	g.gets(signedIn)

	fails(t, g.client.SignOut(t.Context()), "")
	equal(t, "saved", g.saved, nil)
	equal(t, "the hint", g.seen(revokePath)[1].PostForm.Get("token_type_hint"), "refresh_token")
	g.gets(signedOut)

	// A copy of the account finds out, and goes on signed out.
	g.config.Account = account
	g.client = must(client.New(g.config))
	g.gets(signedOut)
	equal(t, "scopes", len(g.client.Scopes()), 0)
}

func TestSection4_4EveryRefreshProvesTheSameKey(t *testing.T) {
	g := newRig(t).signIn("read")
	key := func(r *http.Request) any { return part(r.Header.Get(pap.HeaderDPoP), 0)["jwk"].(object)["x"] }
	first, assertions := key(g.seen(tokenPath)[0]), map[any]bool{}
	for range 3 {
		g.restart().gets(signedIn)
		refresh := g.seen(tokenPath)[0]
		equal(t, "the key", key(refresh), first)
		assertions[part(refresh.PostForm.Get("client_assertion"), 1)["jti"]] = true
	}
	equal(t, "different assertions", len(assertions), 3)
}

func TestSection5_6NoTokenInAURL(t *testing.T) {
	g := newRig(t).signIn("read").restart()
	g.gets(signedIn)
	fails(t, g.client.SignOut(t.Context()), "")
	for path, query := range map[string]string{devicePath: "", tokenPath: "", revokePath: "", apiPath: "q=1"} {
		equal(t, "the query at "+path, g.seen(path)[0].URL.RawQuery, query)
	}
	for _, path := range []string{pap.DiscoveryPath, pap.IssuerMetadataPath, devicePath, tokenPath, revokePath} {
		equal(t, "the Session header at "+path, g.seen(path)[0].Header.Get(pap.HeaderSession), "")
	}
}
