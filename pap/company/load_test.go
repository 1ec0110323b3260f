//go:build unix

package company_test

import (
	"bufio"
	"crypto/x509"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/pap"
)

const loadArgument = "be-the-load"

// TestMain lets the benchmarks run this program again as their client, so that
// what they measure is the server alone.
func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != loadArgument {
		os.Exit(m.Run())
	}
	if err := beTheLoad(); !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
}

// load is the client's orders. After them it reads counts, and sends that many more of the requests for each.
type load struct {
	CA             []byte
	HTTP2, Streams bool
	URLs           []string
	Headers        []http.Header
}

type loadClient struct {
	orders *gob.Encoder
	done   *bufio.Reader
}

func (g *rig) newLoad(l load, requests []*http.Request) loadClient {
	l.CA = g.world.CA
	for _, r := range requests {
		l.URLs, l.Headers = append(l.URLs, r.URL.String()), append(l.Headers, r.Header)
	}
	cmd := exec.Command(must(os.Executable()), loadArgument)
	cmd.Stderr = os.Stderr
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	must(0, cmd.Start())
	g.t.Cleanup(func() { equal(g.t, "the client's end", errors.Join(stdin.Close(), cmd.Wait()), nil) })
	must(0, gob.NewEncoder(stdin).Encode(l))
	return loadClient{gob.NewEncoder(stdin), bufio.NewReader(stdout)}
}

func (c loadClient) send(n int) {
	must(0, c.orders.Encode(n))
	must(c.done.ReadString('\n'))
}

func beTheLoad() error {
	var l load
	orders, roots := gob.NewDecoder(os.Stdin), x509.NewCertPool()
	must(0, orders.Decode(&l))
	roots.AppendCertsFromPEM(l.CA)
	connect := func() *http.Transport {
		transport := pap.Network{AllowPrivate: true, Roots: roots}.Transport()
		transport.ForceAttemptHTTP2 = l.HTTP2
		return transport
	}
	shared := connect()
	for sent, n := 0, 0; ; sent += n {
		if err := orders.Decode(&n); err != nil {
			return err
		}
		var all errgroup.Group
		all.SetLimit(8)
		for i := sent; i < sent+n; i++ {
			all.Go(func() error {
				req, transport := must(http.NewRequest(http.MethodGet, l.URLs[i], nil)), shared
				if req.Header = l.Headers[i]; l.Streams {
					transport = connect()
				}
				resp := must(transport.RoundTrip(req))
				if resp.StatusCode != http.StatusOK || (resp.ProtoMajor == 2) != l.HTTP2 {
					return fmt.Errorf("the answer is %s over %s", resp.Status, resp.Proto)
				}
				if l.Streams {
					must(resp.Body.Read(make([]byte, 1)))
				} else {
					must(pap.ReadBody(resp, pap.MaxDocument))
				}
				return nil
			})
		}
		must(0, all.Wait())
		fmt.Println("sent")
	}
}
