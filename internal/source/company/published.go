package company

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/pap"
)

const (
	findingFile = "cache/identity.json"
	// A check that found nothing is relied on for a day, and one that found something lesser for a few minutes.
	soundFor, doubtfulFor = 24 * time.Hour, 5 * time.Minute
	checkTimeout          = 15 * time.Second
)

// finding is the result of a check of what is published that did not stop calls.
type finding struct {
	// Of identifies the identity that was checked.
	Of    string    `json:"of"`
	Until time.Time `json:"until"`
	// Operator says that the key for Web Bot Auth is published.
	Operator bool `json:"operator"`
}

func fingerprint(signer pap.Identity) string {
	parts := append([]string{signer.ClientID, signer.Name, signer.Key.ID}, signer.RedirectURIs...)
	for _, key := range signer.Standby {
		parts = append(parts, key.ID)
	}
	return digest(parts...)
}

// checkedIdentity returns the identity, unless what is published would make companies refuse it.
func (s *Companies) checkedIdentity(ctx context.Context) (signer pap.Identity, operator bool, err error) {
	signer, served, err := s.signer()
	if err != nil {
		return signer, false, err
	}
	s.self.mu.Lock()
	if s.self.found.Of == "" {
		_ = s.Memory.ReadJSON(findingFile, &s.self.found) // without it, the check is made
	}
	found := s.self.found
	s.self.mu.Unlock()
	if found.Of == fingerprint(signer) && time.Now().Before(found.Until) {
		return signer, found.Operator, nil
	}
	differences, err := s.differences(ctx, signer)
	if err != nil {
		return signer, false, err
	}
	if found = s.note(signer, differences); found.Of == "" {
		return signer, false, problem.New(problem.Company, "nothing was sent, since %w", refusal(fatal(differences), served))
	}
	return signer, found.Operator, nil
}

// note keeps what a check found. It is the zero finding if calls must not go on.
// They do if the host is only out of reach from here, as one's own often is behind a router.
func (s *Companies) note(signer pap.Identity, differences []pap.Difference) (found finding) {
	if !slices.ContainsFunc(differences, func(d pap.Difference) bool { return d.Fatal && !d.Unreachable }) {
		found = finding{Of: fingerprint(signer), Until: time.Now().Add(soundFor)}
		found.Operator = !slices.ContainsFunc(differences, func(d pap.Difference) bool { return d.Operator || d.Fatal })
		if len(differences) > 0 {
			found.Until = time.Now().Add(doubtfulFor)
		}
	}
	s.self.mu.Lock()
	defer s.self.mu.Unlock()
	s.self.found = found
	if err := s.Memory.WriteJSON(findingFile, found); err != nil {
		s.Log.Warn("cache.failed", "error", err)
	}
	return found
}

// differences fetches the identity as a company would.
func (s *Companies) differences(ctx context.Context, signer pap.Identity) ([]pap.Difference, error) {
	transport, err := s.Broker.Guarded(true) // the owner chose the address
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return signer.Check(limited, transport), context.Cause(ctx)
}

func fatal(differences []pap.Difference) []pap.Difference {
	return slices.DeleteFunc(slices.Clone(differences), func(d pap.Difference) bool { return !d.Fatal })
}

// refusal says exactly what differs, or is nil if nothing does.
func refusal(differences []pap.Difference, served bool) error {
	if len(differences) == 0 {
		return nil
	}
	var said []string
	for _, d := range differences[:min(len(differences), 6)] {
		said = append(said, plain.Brief(d.String(), 300))
	}
	advice := "host the two files that `satchel identity export DIR` writes"
	if served {
		advice = "`satchel serve` must be running, and be what answers at that address"
	}
	return problem.New(problem.Company, "your agent's identity is not published as it should be (%s); %s", strings.Join(said, "; "), advice)
}

// Differences compares what is published with what should be, now.
func (s *Companies) Differences(ctx context.Context) ([]pap.Difference, error) {
	signer, _, err := s.signer()
	if err != nil {
		return nil, err
	}
	differences, err := s.differences(ctx, signer)
	if err == nil {
		s.note(signer, differences)
	}
	return differences, err
}

// CheckPublished is Differences, as an error if companies would refuse the identity.
func (s *Companies) CheckPublished(ctx context.Context) error {
	differences, err := s.Differences(ctx)
	if err != nil {
		return err
	}
	identity, _ := s.identity() // it has just been read
	return refusal(fatal(differences), identity.Served)
}

// InspectIdentity reads anyone's identity, as a company would.
func (s *Companies) InspectIdentity(ctx context.Context, clientID string, allowPrivate bool) (pap.Report, error) {
	if _, err := pap.ParseClientID(clientID); err != nil {
		return pap.Report{}, problem.New(problem.Invalid, "%w; give the address of an agent's metadata, such as https://agent.example/agent.json", err)
	}
	transport, err := s.Broker.Guarded(allowPrivate)
	if err != nil {
		return pap.Report{}, err
	}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	report := pap.Inspect(ctx, transport, clientID)
	for i, d := range report.Problems {
		if d.Unreachable && strings.Contains(d.What, pap.ErrPrivateAddress.Error()) {
			report.Problems[i].What += "; if you run it yourself, add --allow-private"
		}
	}
	return report, nil
}
