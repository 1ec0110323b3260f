package broker

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/vault"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// The agent's key, and during a rotation the one that will replace it.
const (
	identityKey     = "identity-key"
	nextIdentityKey = "identity-key-next"
	identityUse     = "pap"
)

// IdentityKeys returns signers for the agent's key at companies, which is made
// on first use, and for the next one, which is nil unless a rotation has begun.
func (b *Broker) IdentityKeys() (key, next *pap.Key, err error) {
	secret, err := getOrMake(b, identityKey, identityUse, pap.GenerateSecret)
	if err == nil {
		key, err = pap.ParseKey(secret)
	}
	if err != nil {
		return nil, nil, err
	}
	var nextSecret []byte
	if err = b.vault.Get(nextIdentityKey, identityUse, &nextSecret); errors.Is(err, vault.ErrAbsent) {
		return key, nil, nil
	} else if err == nil {
		next, err = pap.ParseKey(nextSecret)
	}
	return key, next, err
}

// BeginRotation makes the next key.
func (b *Broker) BeginRotation() error {
	_, err := getOrMake(b, nextIdentityKey, identityUse, pap.GenerateSecret)
	return err
}

// FinishRotation puts the next key in the place of the present one.
func (b *Broker) FinishRotation() error {
	var secret []byte
	err := b.vault.Get(nextIdentityKey, identityUse, &secret)
	if err == nil {
		err = b.vault.Put(identityKey, identityUse, secret)
	}
	if err != nil {
		return err
	}
	return b.vault.Delete(nextIdentityKey)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:10])
}

func userName(company string) string { return "user-" + digest(company) }

func accountsAt(company string) string { return "account-" + digest(company) + "-" }

// accountName includes the client ID, because tokens work only for the one that
// they were issued to. Trying another identity must not cost the sign-in.
func accountName(clientID, company, label string) string {
	return accountsAt(company) + digest(clientID) + "-" + label
}

// Company returns a client whose User ID and tokens are in the vault, sealed for
// that company's identifier. label names the account; with "" there is never one.
func (b *Broker) Company(config client.Config, label string) (_ *client.Client, err error) {
	destination := config.Company.Identifier
	if config.UserID, err = getOrMake(b, userName(destination), destination, func() (string, error) { return pap.NewID(), nil }); err != nil {
		return nil, err
	}
	if config.Conceal = b.conceal; label == "" {
		return client.New(config)
	}
	name := accountName(config.Identity.ClientID, destination, label)
	if err := b.vault.Get(name, destination, &config.Account); err != nil && !errors.Is(err, vault.ErrAbsent) {
		return nil, err
	}
	config.Save = func(account *client.Account) error {
		if account == nil {
			return b.vault.Delete(name)
		}
		return b.vault.Put(name, destination, account)
	}
	return client.New(config)
}

// after returns the rest of each secret's name that starts with prefix.
func (b *Broker) after(prefix string) (rests []string, err error) {
	names, err := b.vault.Names()
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			rests = append(rests, rest)
		}
	}
	slices.Sort(rests)
	return rests, err
}

// Accounts returns the labels of the owner's accounts at a company, in order. It opens no secret.
func (b *Broker) Accounts(clientID, company string) ([]string, error) {
	return b.after(accountName(clientID, company, ""))
}

// Account returns what names an account's sign-in, and what the owner granted;
// no scopes if they are signed out. It dials nothing.
func (b *Broker) Account(clientID, company, label string) (signIn string, scopes []string, err error) {
	var account client.Account
	if err = b.vault.Get(accountName(clientID, company, label), company, &account); errors.Is(err, vault.ErrAbsent) {
		return "", nil, nil
	}
	return account.ID, account.Scopes, err
}

// ForgetAccounts deletes every sign-in at a company, of any identity, without telling it.
func (b *Broker) ForgetAccounts(company string) error {
	rests, err := b.after(accountsAt(company))
	for _, rest := range rests {
		err = errors.Join(err, b.vault.Delete(accountsAt(company)+rest))
	}
	return err
}

// ForgetUser deletes the owner's User ID at a company. The next call there makes another.
func (b *Broker) ForgetUser(company string) error { return b.vault.Delete(userName(company)) }
