package broker

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"github.com/satchel/satchel/internal/problem"
)

const (
	// webhookUse is the destination of a secret that is sent nowhere.
	webhookUse    = "webhook"
	webhookPrefix = "whsec_"
	minWebhookKey = 16
)

// StoreWebhookSecret seals the secret that a sender signs with. With "" it
// makes one, and returns it this once, for the owner to give to the sender.
func (b *Broker) StoreWebhookSecret(name, given string) (made string, err error) {
	if given == "" {
		key := make([]byte, 32)
		_, _ = rand.Read(key) // it never fails
		made = webhookPrefix + base64.StdEncoding.EncodeToString(key)
	} else if len(given) < minWebhookKey || strings.TrimSpace(given) != given {
		return "", problem.New(problem.Invalid, "a webhook's secret needs at least %d characters, and no space at either end", minWebhookKey)
	}
	b.conceal(given + made)
	return made, b.vault.Put(name, webhookUse, given+made)
}

// WebhookMAC returns the HMAC-SHA256 of a message. With standard, the key is
// what follows whsec_ in base64, as Standard Webhooks has it; otherwise the secret's text.
func (b *Broker) WebhookMAC(name string, standard bool, message []byte) ([]byte, error) {
	var secret string
	if err := b.vault.Get(name, webhookUse, &secret); err != nil {
		return nil, err
	}
	key := []byte(secret)
	if encoded, prefixed := strings.CutPrefix(secret, webhookPrefix); standard && prefixed {
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			key = decoded
		}
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return mac.Sum(nil), nil
}
