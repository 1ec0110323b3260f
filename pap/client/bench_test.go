//go:build unix

package client_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// nowhere answers at once, so that what is measured is the Client.
type nowhere struct{}

func (nowhere) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// BenchmarkSigning reports CPU time against a bare ES256 signature. The two
// take turns, so that a busy machine slows both alike.
func BenchmarkSigning(b *testing.B) {
	bare, sum := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), sha256.Sum256(nil)
	cpu := func(op func()) float64 {
		var before, after syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &before))
		for range 200 {
			op()
		}
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &after))
		return float64(after.Utime.Nano()+after.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano()) / 200
	}
	compare := func(name string, op func()) {
		b.Run(name, func(b *testing.B) {
			var ours, theirs float64
			for b.Loop() {
				ours += cpu(op)
				theirs += cpu(func() { must(ecdsa.SignASN1(rand.Reader, bare, sum[:])) })
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours/float64(b.N)/1000, "cpu-us/op")
			b.ReportMetric(ours/theirs, "x-ES256")
		})
	}
	id, now := pap.Identity{ClientID: "https://agent.example/agent.json", Key: must(pap.GenerateKey())}, time.Now()
	key, session := must(id.Delegate(now, time.Hour)), pap.Session{ClientID: id.ClientID, Company: shopOrigin, ID: pap.NewID(), UserID: pap.NewID()}
	compare("session", func() {
		must(key.Sign(session, pap.Request{Method: http.MethodGet, Target: shopOrigin + "/orders", AccessToken: accessToken}, now))
	})
	for _, c := range []struct {
		name, tokenType string
		operator        bool
	}{{"request", "Bearer", false}, {"request+operator", "Bearer", true}, {"request+operator+DPoP", "DPoP", true}} {
		api := must(must(client.New(client.Config{
			Identity: id, UserID: session.UserID, Transport: nowhere{}, OperatorSignature: c.operator,
			Company: &client.Company{Domain: "shop.example", Identifier: shopOrigin, Version: pap.Version, Issuer: new(pap.IssuerMetadata)},
			Account: &client.Account{
				Scopes: []string{"read"}, DPoPKey: must(pap.GenerateSecret()),
				Tokens: map[string]client.Token{"": {Value: accessToken, Type: c.tokenType, RenewAt: now.Add(time.Hour)}},
			},
		})).Service(shopOrigin))
		req := must(http.NewRequest(http.MethodGet, shopOrigin+"/orders", nil))
		compare(c.name, func() { must(api.RoundTrip(req)) })
	}
}
