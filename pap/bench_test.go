package pap_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"testing"

	"github.com/satchel/satchel/pap"
)

func BenchmarkSign(b *testing.B) {
	key, sum, s := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), sha256.Sum256(nil), sign(identity(b, pap.ES256))
	b.Run("ES256", func(b *testing.B) {
		for b.Loop() {
			must(ecdsa.SignASN1(rand.Reader, key, sum[:]))
		}
	})
	b.Run("Session", func(b *testing.B) {
		for b.Loop() {
			must(s.key.Sign(s.claims, s.request, s.now))
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	key, sum, s := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), sha256.Sum256(nil), sign(identity(b, pap.ES256))
	b.Run("ES256", func(b *testing.B) {
		signature := must(ecdsa.SignASN1(rand.Reader, key, sum[:]))
		for b.Loop() {
			if !ecdsa.VerifyASN1(&key.PublicKey, sum[:], signature) {
				b.Fatal("refused")
			}
		}
	})
	b.Run("Session", func(b *testing.B) {
		cache := map[string]*pap.Delegation{s.delegation: must(pap.VerifyDelegation(s.delegation, s.find, s.now))}
		for b.Loop() {
			must(pap.VerifySession(s.session, issuer, s.request, s.now, func(token string) (*pap.Delegation, error) { return cache[token], nil }))
		}
	})
}
