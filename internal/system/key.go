package system

import (
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/preferences"
	"github.com/satchel/satchel/internal/problem"
)

// The owner's key is changed in the command's own process, and has no route at
// the Gateway. So no token can change it: only the key itself, or the recovery key.

func (o Options) key() broker.OwnerKey { return broker.OwnerKey{File: o.KeyFile, Prompts: o.Prompts} }

// openAuth returns the Memory's authority, with its audit log chained.
func (f *folder) openAuth(now func() time.Time) (*auth.Auth, error) {
	keys, err := f.broker.AuditKeys()
	a := auth.Open(f.memory, f.token, now)
	a.Audit.Chain(keys, f.StateDir)
	return a, err
}

// KeyStatus says how a Memory's vault opens. It needs no lock.
func KeyStatus(o Options) (broker.KeyStatus, error) {
	f, err := openFolder(o)
	if err != nil {
		return broker.KeyStatus{}, err
	}
	return f.broker.KeyStatus(), f.memory.Close()
}

// ProtectKey changes how the owner's key is kept. In protected mode it calls ask for that passphrase.
func ProtectKey(ctx context.Context, o Options, ask func(context.Context) string, p broker.Protection) (broker.KeyStatus, error) {
	f, err := openFolder(o)
	if err != nil {
		return broker.KeyStatus{}, err
	}
	return f.changeKey(ctx, "key.protected", func() error {
		if err := f.present(ctx, ask); err != nil {
			return err
		}
		return f.broker.Protect(p)
	})
}

// RotateKey replaces every key of a Memory's vault. In protected mode it calls ask for that passphrase.
func RotateKey(ctx context.Context, o Options, ask func(context.Context) string, r broker.Rotation) (broker.KeyStatus, error) {
	f, err := openFolder(o)
	if err != nil {
		return broker.KeyStatus{}, err
	}
	return f.changeKey(ctx, "key.rotated", func() error {
		if err := f.present(ctx, ask); err != nil {
			return err
		}
		return f.broker.Rotate(r)
	})
}

// present refuses, in protected mode, unless ask gives the passphrase. The caller holds the lock.
func (f *folder) present(ctx context.Context, ask func(context.Context) string) error {
	a, err := f.openAuth(preferences.Open(f.memory).Now)
	if err != nil {
		return err
	}
	if err = a.Present(""); problem.Is(err, problem.PresenceRequired) {
		err = a.Present(ask(ctx))
	}
	if err != nil {
		owner, _ := a.Named(auth.OwnerName)
		_ = a.Audit.Write(auth.Record{ // it is refused either way
			Event: "auth.presence", ActorID: owner.ID, Action: "configure", Resource: "system:key", Result: auth.Denied, Reason: string(problem.From(err).Code),
		})
		_ = a.Audit.Close()
	}
	return err
}

// RecoverKey is RotateKey for an owner who has only the recovery key. It asks
// for that once it has found the Memory.
func RecoverKey(ctx context.Context, o Options, ask func() (string, error), r broker.Rotation) (status broker.KeyStatus, err error) {
	f := &folder{Options: o}
	if f.memory, err = memory.Open(o.Dir); err != nil {
		return status, err
	}
	recoveryKey, err := ask()
	if err == nil {
		f.broker, err = broker.Recover(f.memory, o.key(), recoveryKey)
	}
	if err != nil {
		return status, errors.Join(err, f.memory.Close())
	}
	return f.changeKey(ctx, "key.recovered", func() error { return f.broker.Rotate(r) })
}

// changeKey makes a change with the Memory to itself, records it, and closes the folder.
func (f *folder) changeKey(ctx context.Context, event string, change func() error) (status broker.KeyStatus, err error) {
	defer func() { err = errors.Join(err, f.memory.Close()) }()
	lock, err := f.alone(ctx)
	if err != nil {
		return status, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if err := f.broker.Current(); err != nil {
		return status, err
	}
	if err := change(); err != nil {
		return status, err
	}
	a, err := f.openAuth(preferences.Open(f.memory).Now) // with the new audit key
	if err == nil {
		_, _ = a.Edits()                    // it seals protected/ with that key, or else the next reading does
		owner, _ := a.Named(auth.OwnerName) // a damaged list of identities must not cost the record
		record := auth.Record{Event: event, ActorID: owner.ID, Action: "configure", Resource: "system:key", Result: auth.Completed}
		err = errors.Join(a.Audit.Write(record), a.Audit.Close())
	}
	if err != nil {
		err = problem.New(problem.Storage, "the key was changed, but the audit log does not say so: %w", err)
	}
	return f.broker.KeyStatus(), err
}
