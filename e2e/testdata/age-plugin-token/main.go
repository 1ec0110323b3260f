// Command age-plugin-token is an age plugin that acts as a hardware token. Its
// identity is the path of a file, the "device", which holds a key and may hold a PIN.
package main

import (
	"errors"
	"log"
	"os"
	"strings"

	"filippo.io/age"
	"filippo.io/age/plugin"
)

func main() {
	p, err := plugin.New("token")
	if err != nil {
		log.Fatal(err)
	}
	device := func(path []byte) (key *age.X25519Identity, pin string, err error) {
		text, err := os.ReadFile(string(path))
		if err != nil {
			return nil, "", errors.New("the token is not plugged in")
		}
		line, pin, _ := strings.Cut(string(text), " ")
		key, err = age.ParseX25519Identity(line)
		return key, pin, err
	}
	p.HandleIdentityAsRecipient(func(path []byte) (age.Recipient, error) {
		key, _, err := device(path)
		if err != nil {
			return nil, err
		}
		return key.Recipient(), nil
	})
	p.HandleIdentity(func(path []byte) (age.Identity, error) {
		return unwrap(func(stanzas []*age.Stanza) ([]byte, error) {
			key, pin, err := device(path)
			if err != nil {
				return nil, err
			}
			if pin != "" {
				if given, err := p.RequestValue("Enter the PIN:", true); err != nil || given != pin {
					return nil, errors.New("the token needs its PIN")
				}
			}
			return key.Unwrap(stanzas)
		}), nil
	})
	os.Exit(p.Main())
}

type unwrap func([]*age.Stanza) ([]byte, error)

func (u unwrap) Unwrap(stanzas []*age.Stanza) ([]byte, error) { return u(stanzas) }
