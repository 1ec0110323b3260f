package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/gateway"
)

func TestAPairedMachineUsesTheHomeServer(t *testing.T) {
	t.Parallel()
	home, laptop, mail := newOwner(t, obliging), newHome(t), newMailServer(t)
	home.write("files/notes.md", "the boiler code is 4417")
	s := home.serve()
	laptop.start("--server", s.url, "inbox").exits(2, "not paired")
	command := strings.Fields(home.ok("device", "add", "laptop"))[1:]
	code := command[len(command)-1]
	laptop.start("device", "pair", "--server", s.url, "AAAA-AAAA-AAAA-AAAA").exits(1, "wrong, used or over ten minutes old")
	s.as(code).answers(http.StatusUnauthorized, http.MethodGet, "/inbox", "")
	command[len(command)-1] = strings.ToLower(code)
	laptop.start(command...).exits(0, "Paired as laptop")
	newHome(t).start(command...).exits(1, "wrong, used")

	laptop.env = append(laptop.env, "SATCHEL_SERVER="+s.url+"/")
	contains(t, laptop.ok("ask", "hi"), "Hello there")
	laptop.ok("tool", "add", "mail", "--url", mail.url)
	laptop.approved("mail_send", `{"text":"hi"}`).exits(0, "sent mail 1")
	laptop.ok("mcp", "setup", "cursor")
	h := laptop.harness("--client", "cursor")
	contains(t, h.call("memory_read", `{"path":"files/notes.md"}`), "cursor is not permitted")
	laptop.ok("grant", "cursor", "memory:/files/*", "--level", "read")
	contains(t, h.call("memory_read", `{"path":"files/notes.md"}`), "4417")
	for _, command := range [][]string{{"memory", "link", "."}, {"import", "claude", "export.zip"}, {"agent", "inspect", "./planner#inner"}, {"tool", "add", "api", "--openapi", "api.yaml"}} {
		laptop.start(command...).exits(2, "give its full path there")
	}
	laptop.ok("memory", "link", t.TempDir(), "--name", "shared")
	laptop.start("init").exits(2, "on the server's machine")
	laptop.start("--server", "http://home.example:3000", "inbox").exits(2, "anyone on the way")

	home.ok("device", "revoke", "laptop")
	laptop.start("inbox").exits(1, "not paired any more")
	contains(t, home.ok("audit", "list"), "device.paired", "device.revoked")
	s.kill()
	laptop.start("inbox").exits(1, "no answer from "+s.url)
}

// As docs/remote.md says: a port that is known beforehand can be forwarded.
func TestASignInComesBackToAChosenPort(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	guardedMail(o)
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	back := "http://" + free.Addr().String() + "/callback"
	equal(t, "freeing the port", free.Close(), nil)
	login := o.start("tool", "login", "mail", "--redirect-uri", back)
	equal(t, "redirect_uri", must(url.Parse(signInLink(login))).Query().Get("redirect_uri"), back)
	browse(login).exits(0, "signed in")
}

func TestAHostedAppTradesItsSecretForAccessToMCP(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	plain := o.serve()
	o.start("mcp", "setup", "chatgpt").exits(2, "public https address")
	plain.as("").answers(http.StatusNotFound, http.MethodGet, "/.well-known/oauth-authorization-server", "")
	plain.kill()

	s := o.serve("--origin", "https://agent.example").as("")
	secret := regexp.MustCompile(`satchel_\w+`).FindString(o.start("mcp", "setup", "chatgpt").exits(0, "https://agent.example/mcp").stdout.String())
	contains(t, s.answers(http.StatusOK, http.MethodGet, "/.well-known/oauth-protected-resource/mcp", ""), `"resource":"https://agent.example/mcp"`)
	contains(t, s.answers(http.StatusOK, http.MethodGet, "/.well-known/oauth-authorization-server", ""), "https://agent.example/oauth/token", "S256")

	const verifier, back = "a-verifier-of-at-least-forty-three-characters", "https://chatgpt.com/connector/oauth/1"
	challenge := sha256.Sum256([]byte(verifier))
	authorize := "/oauth/authorize?response_type=code&client_id=chatgpt&state=s&code_challenge_method=S256&code_challenge=" + base64.RawURLEncoding.EncodeToString(challenge[:]) + "&redirect_uri="
	s.answers(http.StatusBadRequest, http.MethodGet, authorize+"https://chatgpt.com.example/", "")
	sent := must(s.request(http.MethodGet, authorize+back, "").Location()) // it is not followed
	equal(t, "where the browser goes", sent.Host+" "+sent.Query().Get("state"), "chatgpt.com s")
	exchange := func(status int, secret, verifier string) string {
		form := url.Values{"grant_type": {"authorization_code"}, "code": {sent.Query().Get("code")}, "redirect_uri": {back}, "code_verifier": {verifier}, "client_id": {"chatgpt"}, "client_secret": {secret}}
		return s.answers(status, http.MethodPost, "/oauth/token", form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
	}
	contains(t, exchange(http.StatusUnauthorized, "", verifier), "invalid_client")
	contains(t, exchange(http.StatusUnauthorized, result[gateway.Client](o, "client", "add", "other").Token, verifier), "invalid_client")
	contains(t, exchange(http.StatusBadRequest, secret, "another"), "invalid_grant")
	token := decode[map[string]string](t, exchange(http.StatusOK, secret, verifier))["access_token"]
	contains(t, s.as(token).answers(http.StatusOK, http.MethodPost, "/mcp", handshake, "Content-Type", "application/json", "Accept", "application/json, text/event-stream"), "You act as chatgpt")
}

func TestServeHoldsBothAddressesOfLocalhost(t *testing.T) {
	t.Parallel()
	squatter, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	o, port := newOwner(t, nil), must(url.Parse("http://"+squatter.Addr().String())).Port()
	o.start("serve", "--listen", "127.0.0.1:"+port).exits(2, "could pass for this server")
	equal(t, "freeing the port", squatter.Close(), nil)
	s := o.serve()
	s.url = strings.Replace(s.url, "127.0.0.1", "[::1]", 1)
	s.answers(http.StatusOK, http.MethodGet, "/health", "")
}
