package broker

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"

	"github.com/satchel/satchel/internal/vault"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// Identity returns the agent's identity at companies, with a signer for its
// key. The key is made on first use.
func (b *Broker) Identity(clientID, name string) (pap.Identity, error) {
	secret, err := getOrMake(b, "identity-key", "pap", pap.GenerateSecret)
	if err != nil {
		return pap.Identity{}, err
	}
	key, err := pap.ParseKey(secret)
	return pap.Identity{ClientID: clientID, Name: name, Key: key}, err
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:10])
}

// accountName includes the client ID, because tokens work only for the one that
// they were issued to. Trying another identity must not cost the sign-in.
func accountName(clientID, company string) string {
	return "account-" + digest(company) + "-" + digest(clientID) + "-default"
}

// Company returns a client whose User ID and tokens are in the vault, sealed
// for that company's identifier.
func (b *Broker) Company(identity pap.Identity, company *client.Company, transport http.RoundTripper) (*client.Client, error) {
	destination := company.Identifier
	userID, err := getOrMake(b, "user-"+digest(destination), destination, func() (string, error) { return pap.NewID(), nil })
	if err != nil {
		return nil, err
	}
	name := accountName(identity.ClientID, destination)
	var account *client.Account
	if err := b.vault.Get(name, destination, &account); err != nil && !errors.Is(err, vault.ErrAbsent) {
		return nil, err
	}
	return client.New(client.Config{
		Identity: identity, Company: company, UserID: userID, Transport: transport, Account: account, Conceal: b.conceal,
		Save: func(account *client.Account) error {
			if account == nil {
				return b.vault.Delete(name)
			}
			return b.vault.Put(name, destination, account)
		},
	})
}

// Scopes returns what the owner has granted at a company, or nil if signed out. It dials nothing.
func (b *Broker) Scopes(clientID, company string) ([]string, error) {
	var account client.Account
	err := b.vault.Get(accountName(clientID, company), company, &account)
	if errors.Is(err, vault.ErrAbsent) {
		return nil, nil
	}
	return account.Scopes, err
}

// ForgetAccount deletes a sign-in without telling the company.
func (b *Broker) ForgetAccount(clientID, company string) error {
	return b.vault.Delete(accountName(clientID, company))
}
