//go:build unix

package company_test

import (
	"bufio"
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
)

// measure reports the process's CPU time too, which a busy machine distorts less.
func measure(b *testing.B, op func(i int)) {
	cpu := func() int64 {
		var usage syscall.Rusage
		equal(b, "reading the CPU time", syscall.Getrusage(syscall.RUSAGE_SELF, &usage), nil)
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.ResetTimer()
	began := cpu()
	for i := range b.N {
		op(i)
	}
	b.ReportMetric(float64(cpu()-began)/float64(b.N)/1000, "cpu-us/op")
}

func BenchmarkES256(b *testing.B) {
	key, sum := newKey(), sha256.Sum256(nil)
	signature := must(ecdsa.SignASN1(rand.Reader, key, sum[:]))
	b.Run("sign", func(b *testing.B) { measure(b, func(int) { must(ecdsa.SignASN1(rand.Reader, key, sum[:])) }) })
	b.Run("verify", func(b *testing.B) {
		measure(b, func(int) {
			if !ecdsa.VerifyASN1(&key.PublicKey, sum[:], signature) {
				b.Fatal("refused")
			}
		})
	})
}

func BenchmarkSession(b *testing.B) {
	published, now := newKey(), time.Now()
	key := must(pap.Identity{ClientID: "https://agent.example/agent.json", Key: must(pap.NewKey(published))}.Delegate(now, time.Hour))
	session := pap.Session{ClientID: "https://agent.example/agent.json", Company: "https://shop.example", ID: pap.NewID(), UserID: pap.NewID()}
	request := pap.Request{Method: http.MethodGet, Target: "https://shop.example/orders", AccessToken: pap.NewID()}
	b.Run("sign", func(b *testing.B) { measure(b, func(int) { must(key.Sign(session, request, now)) }) })
	b.Run("verify", func(b *testing.B) {
		token, cache := must(key.Sign(session, request, now)), map[string]*pap.Delegation{}
		delegation := func(token string) (_ *pap.Delegation, err error) {
			if cache[token] == nil {
				cache[token], err = pap.VerifyDelegation(token, func(string, string) ([]crypto.PublicKey, error) {
					return []crypto.PublicKey{published.Public()}, nil
				}, now)
			}
			return cache[token], err
		}
		measure(b, func(int) { must(pap.VerifySession(token, session.Company, request, now, delegation)) })
	})
}

// The requests are signed beforehand, so the client adds only its TLS and its reading of the answer.
func BenchmarkRead(b *testing.B) {
	for _, scheme := range []string{"Bearer", "DPoP"} {
		b.Run(scheme, func(b *testing.B) {
			a := newRig(b).newAgent()
			if scheme == "Bearer" {
				a.dpop = nil
			}
			a = a.signIn("a", "read")
			delegation, requests := a.get("/read").delegation.String(), make([]bytes.Buffer, b.N)
			for i := range requests {
				c := a.get("/read")
				c.delegation, c.session.header["poppy_dlg"] = nil, delegation
				equal(b, "preparing", c.signed().Write(&requests[i]), nil)
			}
			conn := must(tls.Dial("tcp", strings.TrimPrefix(a.origin, "https://"), &tls.Config{RootCAs: a.world.Network.Roots}))
			answers := bufio.NewReader(conn)
			measure(b, func(i int) {
				must(requests[i].WriteTo(conn))
				resp := must(http.ReadResponse(answers, nil))
				must(pap.ReadBody(resp, pap.MaxDocument))
				equal(b, "status", resp.StatusCode, http.StatusOK)
			})
		})
	}
}
