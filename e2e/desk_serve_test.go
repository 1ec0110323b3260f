package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/desk/store/postgrestest"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/paptest"
)

// probe returns the status and body at a URL, or the error.
func probe(transport http.RoundTripper, url, token string) string {
	req := must(http.NewRequest(http.MethodGet, url, nil))
	req.Close = true
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err.Error()
	}
	body, _ := pap.ReadBody(resp, 1<<20)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

func TestAStoppedDeskFinishesItsOperationAndKeepsEverything(t *testing.T) {
	t.Parallel()
	d := newDesk(t, obeying)
	d.env = append(d.env, "SATCHEL_METRICS_TOKEN=metrics-token")
	arrived, release := make(chan struct{}), make(chan struct{})
	d.withTill(func(w http.ResponseWriter, _ *http.Request) {
		close(arrived) // which panics at a second refund
		<-release
		fmt.Fprint(w, "refunded")
	})
	first := d.publish("--drain", "1s")
	d.launch().exits(1, "another satchel publish is serving from", "postgres://")
	customer := d.customer(firstCustomer)
	talk, approval := customer.asks("Remember this."), approvalOf(customer.propose("refund", `{"number":1}`))

	contains(t, probe(deskTransport, first.url.String()+"/ready", ""), "200 ready")
	contains(t, probe(deskTransport, first.url.String()+"/metrics", "wrong"), "401")
	contains(t, probe(deskTransport, first.url.String()+"/metrics", "metrics-token"), `satchel_requests_total{route="POST /api/refund",status="403"} 1`,
		`satchel_model_tokens_total{budget="signed_in"} 15`, `satchel_turns_total{outcome="answered"} 1`, "satchel_operations_unknown 0")

	answered := make(chan string, 1)
	go func() {
		status, answer, err := customer.try("refund", `{"number":1}`, approval)
		answered <- fmt.Sprint(status, answer, err)
	}()
	<-arrived
	first.signal(syscall.SIGTERM)
	first.says("server.stopping")
	contains(t, probe(deskTransport, first.url.String()+"/ready", ""), "503 stopping")
	close(release)
	contains(t, <-answered, "200", "refunded")
	first.exits(0)

	d.publish()
	contains(t, customer.gets(http.StatusOK, "refund", `{"number":1}`, approval), "refunded")
	talk.then("Still there?")
	contains(t, d.model.Requests()[1].Body, "Remember this.")
	info := must(os.Stat(filepath.Join(d.home, "satchel-companies", "order-desk.db")))
	equal(t, "the database's mode", info.Mode().Perm(), 0o600)
	equal(t, "files in the definition", len(must(os.ReadDir(d.dir))), len(must(os.ReadDir("../examples/order-desk")))+1)
}

func TestAReplicaOutlivesItsDatabasesRestart(t *testing.T) {
	t.Parallel()
	database, d := postgrestest.Start(t), newDesk(t, obeying)
	url := database.Database()
	d.env = append(d.env, "SATCHEL_DATABASE="+url)
	r := d.publish()
	ready := func() string { return probe(deskTransport, r.url.String()+"/ready", "") }
	customer := d.customer(firstCustomer)
	contains(t, probe(deskTransport, r.url.String()+"/metrics", ""), "401") // behind a proxy, loopback proves nothing

	database.Stop()
	contains(t, ready(), "503 the database does not answer")
	status, _, _ := customer.try("orders", "", nil)
	equal(t, "the kind of status meanwhile", status/100, 5)
	d.launch().exits(1, "cannot reach the database")
	database.Resume()
	eventually(t, "it serves again", func() bool {
		status, _, _ := customer.try("orders", "", nil)
		return status == http.StatusOK
	})
	contains(t, ready(), "200")
	contains(t, customer.asks("Hello?").said, "You said: Hello?")
	for _, p := range d.processes {
		omits(t, p.String(), url[len("postgres://satchel:"):strings.Index(url, "@")])
	}
}

func TestARenewedCertificateIsServedWithoutARestart(t *testing.T) {
	t.Parallel()
	d, renewed := newDesk(t, nil), must(paptest.NewWorld())
	at := d.publish(d.tlsFiles(d.world)...).url.String()
	contains(t, probe(d.world.Network.Transport(), at+"/metrics", ""), "200", "satchel_streams 0")
	d.save("../key.pem", "half written")
	contains(t, probe(d.world.Network.Transport(), at+"/health", ""), "200 ok")
	d.tlsFiles(renewed)
	contains(t, probe(renewed.Network.Transport(), at+pap.DiscoveryPath, ""), "200", "Example Outfitters")
}

func TestACertificateComesByACMEAndIsKeptInTheDatabase(t *testing.T) {
	t.Parallel()
	pebble, d, port := program(t, "pebble"), newDesk(t, nil), unusedPort()
	files := d.tlsFiles(d.world)
	authority := exec.Command(pebble, "-config", d.save("../pebble.json", fmt.Sprintf(`{"pebble":{"listenAddress":"127.0.0.1:%s","certificate":%q,"privateKey":%q}}`, port, files[1], files[3])))
	// It is told to take every challenge as met, so that it looks no name up and dials nothing.
	authority.Env = []string{"PEBBLE_VA_ALWAYS_VALID=1", "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0"}
	equal(t, "starting the authority", authority.Start(), nil)
	stopAuthority := func() { _, _ = authority.Process.Kill(), authority.Wait() } // it may have ended
	t.Cleanup(stopAuthority)
	directory := "https://127.0.0.1:" + port + "/dir"
	eventually(t, "the authority answers", func() bool { return strings.HasPrefix(probe(d.world.Network.Transport(), directory, ""), "200") })

	serial := func() string {
		r := d.publish("--origin", "https://shop.example", "--acme", "staff@shop.example", "--acme-directory", directory)
		defer r.kill()
		conn, err := tls.Dial("tcp", r.url.Host, &tls.Config{ServerName: "shop.example", InsecureSkipVerify: true}) // the authority's root is new each time
		if err != nil {
			t.Fatalf("%v\n%v", err, r.process)
		}
		equal(t, "closing", conn.Close(), nil)
		leaf := conn.ConnectionState().PeerCertificates[0]
		equal(t, "its name", leaf.VerifyHostname("shop.example"), nil)
		contains(t, leaf.Issuer.CommonName, "Pebble")
		return leaf.SerialNumber.String()
	}
	first := serial()
	stopAuthority()
	equal(t, "the certificate after a restart", serial(), first)
}

func TestPublishRefusesWhatWouldBeUnsafe(t *testing.T) {
	t.Parallel()
	d := newDesk(t, nil)
	files := d.tlsFiles(d.world)
	d.start("publish", d.dir).exits(2, "--origin needs the HTTPS URL")
	d.launch("--origin", "http://shop.example").exits(2, "--origin needs the HTTPS URL")
	d.launch("--listen", "0.0.0.0:0").exits(2, "needs TLS")
	d.launch(append(files, "--origin", "https://shop.example")...).exits(2, "not shop.example")
	d.launch("--database", d.dir+"/data/company.db").exits(2, "inside the definition's folder")
	d.launch("--database", "postgres://shop:hunter2@127.0.0.1:port/shop").exits(2, "not a URL that PostgreSQL takes")
	d.launch("--tls-cert", files[1], "--tls-key", d.save("key.pem", "")).exits(2, "inside the definition's folder")

	d.save("mcp.json", "{}")
	d.start("desk", "check", d.dir).exits(0, "left out: mcp.json", "cannot answer yet")

	d.account("staff", "sam")
	d.save("company.yaml", strings.Replace(d.block(), "name: Example Outfitters", "name: Another Shop", 1))
	d.launch().exits(1, `is the database of "Example Outfitters"`)
	d.declare("model: {api: openai, url: 'http://127.0.0.1:1/v1', model: m, context: 9000, key_env: NO_SUCH_KEY}")
	d.launch().exits(2, fmt.Sprintf("company.yaml:%d: the variable NO_SUCH_KEY is not set", strings.Count(d.block(), "\n")))
}
