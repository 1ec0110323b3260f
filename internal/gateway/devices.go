package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
)

const (
	devicesFile  = "protected/devices.json"
	devicePrefix = "satchel_device_"
	// pairingTime is how long a pairing code is good for.
	pairingTime = 10 * time.Minute
)

// Device is another machine of the owner's, whose commands count as the owner's own.
type Device struct {
	Name    string    `json:"name"`
	AddedAt time.Time `json:"added_at"`
	Paired  bool      `json:"paired"`
	// Code and Server are there only in the answer that made it, and Token in the one that paired it.
	Code   string `json:"code,omitzero"`
	Server string `json:"server,omitzero"`
	Token  string `json:"token,omitzero"`
}

// deviceRecord holds the hash of a device's code, and once that is used, of its token.
type deviceRecord struct {
	Device
	Hash []byte `json:"sha256"`
}

func (d deviceRecord) expired() bool { return !d.Paired && time.Since(d.AddedAt) > pairingTime }

func hashOf(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func (g *Gateway) deviceRoutes() []route {
	return []route{
		{"GET /devices", "auth", attend, g.listDevices},
		{"POST /devices", "auth", configure, g.addDevice},
		{"DELETE /devices/{name}", "auth", attend, g.revokeDevice},
		{"POST /devices/pairing", "", public, g.pairDevice},
	}
}

func (g *Gateway) devices() (all []deviceRecord, err error) {
	if err := g.Auth.ReadRecord(devicesFile, &all); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, problem.New(problem.AuthUnavailable, "the paired devices cannot be checked: %w", err)
	}
	return slices.DeleteFunc(all, deviceRecord.expired), nil
}

func (g *Gateway) changeDevices(event, by string, change func([]deviceRecord) (_ []deviceRecord, name string, _ error)) error {
	g.pairing.Lock()
	defer g.pairing.Unlock()
	all, err := g.devices()
	if err != nil {
		return err
	}
	all, name, err := change(all)
	if err == nil {
		err = g.Auth.Audit.Append(auth.Record{Event: event, ActorID: by, Action: configure, Resource: "system:devices/" + name, Result: auth.Completed})
	}
	if err != nil {
		return err
	}
	return g.Auth.WriteRecord(devicesFile, all)
}

func (g *Gateway) listDevices(*request) (any, error) {
	all, err := g.devices()
	var list List[Device]
	for _, d := range all {
		list.Items = append(list.Items, d.Device)
	}
	return list, err
}

// NewDevice is the body that starts pairing a device.
type NewDevice struct {
	Name string `json:"name"`
}

func (g *Gateway) addDevice(r *request) (any, error) {
	var body NewDevice
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	code := rand.Text()[:16] // 80 bits, so guesses need no counting
	added := Device{Name: body.Name, AddedAt: time.Now().UTC()}
	err := g.changeDevices("device.invited", r.actor.ID, func(all []deviceRecord) ([]deviceRecord, string, error) {
		if slices.ContainsFunc(all, func(d deviceRecord) bool { return d.Name == body.Name && d.Paired }) {
			return nil, "", problem.New(problem.Conflict, "%s is paired already; `satchel device revoke %[1]s` ends that", body.Name)
		}
		all = slices.DeleteFunc(all, func(d deviceRecord) bool { return d.Name == body.Name })
		return append(all, deviceRecord{Device: added, Hash: hashOf(code)}), body.Name, id.CheckName("a device", body.Name)
	})
	added.Code, added.Server = code[:4]+"-"+code[4:8]+"-"+code[8:12]+"-"+code[12:], g.Origin
	return added, err
}

// Pairing is the body that trades a code for a token.
type Pairing struct {
	Code string `json:"code"`
}

func (g *Gateway) pairDevice(r *request) (any, error) {
	var body Pairing
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	// The code's alphabet has no 0, 1 or 8, so one of those is a misread letter.
	hash := hashOf(strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I", "8", "B").Replace(strings.ToUpper(strings.TrimSpace(body.Code))))
	token := devicePrefix + rand.Text() + rand.Text()
	owner, _ := g.Auth.Named(auth.OwnerName) // it only names the audit record
	var paired Device
	refused := problem.New(problem.Unauthorized, "that code is wrong, used or over ten minutes old; run `satchel device add NAME` on the server for another")
	err := g.changeDevices("device.paired", owner.ID, func(all []deviceRecord) ([]deviceRecord, string, error) {
		i := slices.IndexFunc(all, func(d deviceRecord) bool { return !d.Paired && bytes.Equal(d.Hash, hash) })
		if i < 0 {
			return nil, "", refused
		}
		all[i].Paired, all[i].Hash = true, hashOf(token)
		paired = all[i].Device
		return all, paired.Name, nil
	})
	if err != nil && paired.Name == "" { // a stranger learns nothing of the Memory's state
		return nil, refused
	}
	paired.Token = token
	return paired, err
}

func (g *Gateway) revokeDevice(r *request) (any, error) {
	name := r.PathValue("name")
	return nil, g.changeDevices("device.revoked", r.actor.ID, func(all []deviceRecord) ([]deviceRecord, string, error) {
		i := slices.IndexFunc(all, func(d deviceRecord) bool { return d.Name == name })
		if i < 0 {
			return nil, "", problem.New(problem.NotFound, "there is no device %q; `satchel device list` shows them", name)
		}
		return slices.Delete(all, i, i+1), name, nil
	})
}

type actorKey struct{}

// As marks a request that this process makes itself, for one of its channels. None from outside can carry the mark.
func As(ctx context.Context, actorID string) context.Context {
	return context.WithValue(ctx, actorKey{}, actorID)
}

// bearer returns whose a request is: a channel's, a paired device's and so the owner's, or its token's.
func (g *Gateway) bearer(r *request, token string) (auth.Identity, error) {
	if actorID, within := r.Context().Value(actorKey{}).(string); within {
		return g.Auth.View(actorID).Actor(), g.Auth.Active(actorID)
	}
	if !strings.HasPrefix(token, devicePrefix) {
		return g.Auth.Authenticate(token)
	}
	all, err := g.devices()
	if err != nil || !slices.ContainsFunc(all, func(d deviceRecord) bool { return d.Paired && bytes.Equal(d.Hash, hashOf(token)) }) {
		return auth.Identity{}, problem.New(problem.Unauthorized, "this device is not paired any more; on the server, run `satchel doctor` and `satchel device add NAME`")
	}
	return g.Auth.Named(auth.OwnerName)
}
