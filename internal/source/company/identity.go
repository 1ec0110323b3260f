package company

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
)

const identityFile = "protected/client-identity.json"

// Identity is who the owner's agent is to every company.
type Identity struct {
	ClientID string `json:"client_id"`
	Name     string `json:"client_name"`
}

// Published is the two documents that the owner must host.
type Published struct {
	Metadata *pap.ClientMetadata `json:"metadata"`
	Keys     *pap.KeySet         `json:"jwks"`
}

func (s *Companies) identity() (identity Identity, err error) {
	if err = s.Memory.ReadJSON(identityFile, &identity); problem.Is(err, problem.NotFound) {
		err = problem.New(problem.NotConfigured, "companies need to know who your agent is: run `satchel identity set https://YOUR-SITE/agent.json`, and host there what `satchel identity export DIR` writes")
	}
	return identity, err
}

// SetIdentity records where the identity is, or will be, published. It fetches nothing.
func (s *Companies) SetIdentity(identity Identity) (Published, error) {
	u, err := pap.ParseClientID(identity.ClientID)
	if err != nil {
		return Published{}, problem.New(problem.Invalid, "%w; give the address that agent.json will have, such as https://you.example/agent.json", err)
	}
	if u.RawQuery != "" || strings.HasSuffix(u.Path, "/") || strings.HasSuffix(u.Path, "/jwks.json") {
		return Published{}, problem.New(problem.Invalid, "%s must end in the name of a file other than jwks.json, such as /agent.json", identity.ClientID)
	}
	earlier, _ := s.identity() // there may be none
	identity.Name = cmp.Or(identity.Name, earlier.Name, "satchel")
	if err := s.Memory.WriteJSON(identityFile, identity); err != nil {
		return Published{}, err
	}
	return s.Published()
}

// Published returns the documents to host. They hold only public keys.
func (s *Companies) Published() (Published, error) {
	signer, err := s.signer()
	if err != nil {
		return Published{}, err
	}
	metadata, keys, err := signer.Documents()
	return Published{Metadata: metadata, Keys: keys}, err
}

func (s *Companies) signer() (pap.Identity, error) {
	identity, err := s.identity()
	if err != nil {
		return pap.Identity{}, err
	}
	return s.Broker.Identity(identity.ClientID, identity.Name)
}

// CheckPublished fetches the identity as a company would.
func (s *Companies) CheckPublished(ctx context.Context) error {
	signer, err := s.signer()
	if err != nil {
		return err
	}
	transport, err := s.Broker.Guarded(true) // the owner chose the address
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	_, keys, err := pap.FetchIdentity(ctx, transport, signer.ClientID)
	if err == nil && len(keys.Find(signer.Key.ID)) == 0 {
		err = fmt.Errorf("the keys published beside %s do not include this Memory's", signer.ClientID)
	}
	if err != nil {
		return problem.New(problem.Company, "%w; host the two files that `satchel identity export DIR` writes", err)
	}
	return nil
}
