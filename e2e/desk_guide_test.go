package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/model/modeltest"
)

// unusedPort is for a server that must know its own origin before it starts.
func unusedPort() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	_ = listener.Close() // only its port was wanted
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// guideWords splits a line of the guide as a shell would.
func guideWords(line string) (words []string) {
	for _, word := range regexp.MustCompile(`'[^']*'|\S+`).FindAllString(line, -1) {
		words = append(words, strings.Trim(word, "'"))
	}
	return words
}

func TestTheGuideLeadsToAnOrderDeskThatASecondSatchelUses(t *testing.T) {
	t.Parallel()
	program(t, "openssl")
	d, port := newDesk(t, obeying), unusedPort()
	o := d.owner
	guide := strings.NewReplacer("8443", port, "8444", unusedPort(), "$PWD", o.home).Replace(string(must(os.ReadFile("../docs/order-desk.md"))))
	var lines []string
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(guide, -1) {
		switch kind, text := block[1], block[2]; kind {
		case "yaml":
			contains(t, d.block(), text)
		case "csv":
			contains(t, string(must(os.ReadFile(d.dir+"/orders.csv"))), text)
		case "sh":
			lines = append(lines, strings.Split(strings.TrimSpace(text), "\n")...)
		}
	}

	browser := func() *formBrowser {
		b, roots := d.browser(), x509.NewCertPool()
		roots.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(o.home, "cert.pem"))))
		b.client.Transport, b.at.Host = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}, "localhost:"+port
		return b
	}
	printed := map[string]string{}
	for _, line := range lines {
		words := guideWords(line)
		switch {
		case words[0] == "export":
			o.env = append(o.env, words[1:]...)
		case words[0] == "openssl":
			cmd := exec.Command(words[0], words[1:]...)
			cmd.Dir, cmd.Env = o.home, o.env
			equal(t, line, cmd.Run(), nil)
		case words[1] == "publish" || words[1] == "serve":
			o.start(words[1:]...).says("Serving at")
		case strings.Contains(line, "company login"):
			login := o.start(words[1:]...).says("Waiting for you to sign in")
			browser().consent(regexp.MustCompile(`https://\S+user_code=\S+`).FindString(login.stderr.String()), firstCustomer, printed[firstCustomer])
			login.exits(0, "Signed in at shop")
		case strings.Contains(line, "shop_post_"):
			call := o.start(words[1:]...)
			approval := o.pending()
			contains(t, approval.Summary, "Example Outfitters", "Rain jacket, M", "129.00 EUR", "too small")
			o.ok("approvals", "approve", approval.RequestID)
			call.exits(0, "Staff have the request")
		default:
			printed[words[len(words)-1]] = strings.TrimSpace(o.ok(words[1:]...))
			printed["all"] += printed[words[len(words)-1]]
		}
	}
	contains(t, printed["all"], "acts, once approved", "Nothing was done. The customer would be asked to approve")
	contains(t, printed["shop_get_orders"], "1001", "1002")
	omits(t, strings.ReplaceAll(printed["all"], o.home, "~"), "1003", "depot") // the home's name has random digits
	staff := browser()
	contains(t, staff.post("/staff/sign-in", "name", "sam", "password", printed["sam"]), "yours to carry out", firstCustomer, "129.00 EUR")
	equal(t, "requests", strings.Count(staff.page, "Mark as finished"), 1)
	staff.post(regexp.MustCompile(`/staff/requests/rcp\w+`).FindString(staff.page))

	// One agent asks the other, and the owner is asked once, about the terms.
	o.addModel(func(r modeltest.Request) modeltest.Reply {
		switch _, results := r.Turn(); len(results) {
		case 0:
			return modeltest.Use("shop_converse", `{"text":"call return_order {\"order_id\":\"1001\",\"reason\":\"wrong colour\"}"}`)
		case 1:
			conversation := regexp.MustCompile(`"conversation":"([^"]+)"`).FindStringSubmatch(results[0] + `"conversation":"none"`)[1]
			return modeltest.Use("shop_confirm", `{"conversation":"`+conversation+`"}`)
		}
		return modeltest.Say(r.Last().Text())
	})
	ask := o.start("ask", "Return my rain jacket.")
	approval := o.pending()
	contains(t, approval.Summary, "wrong colour", "129.00 EUR")
	o.ok("approvals", "approve", approval.RequestID)
	ask.exits(0, "Done. Return Rain jacket")
	equal(t, "requests", strings.Count(staff.get("/staff"), "Mark as finished"), 1)
}
