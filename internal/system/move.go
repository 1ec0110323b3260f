package system

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/satchel/satchel/internal/archive"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/instance"
	"github.com/satchel/satchel/internal/problem"
)

// NewArchive starts the file for an archive of the Memory.
func (c *Connection) NewArchive(name string) (*archive.File, error) {
	return archive.Create(name, c.folder.memory)
}

// leave stops the holder's work as a shutdown does, so that a move can have the Memory.
func (h *holder) leave(ctx context.Context) ([]instance.Left, error) {
	if err := h.home.Check(); err != nil { // its archive would come to life, beside the live copy
		return nil, err
	}
	left, err := h.Instances.Leave(ctx)
	if err != nil {
		return nil, fmt.Errorf("the Memory was not moved, since %w", err)
	}
	h.Tasks.Stop()
	h.Conversations.Stop()
	h.stop(problem.New(problem.Cancelled, "this Memory is moving; its tasks, and anything that waits for your approval, go with it"))
	return left, nil
}

// Move writes the archive of a move, and retires this home. The holder must have
// been asked to leave, through the Gateway. Until the archive is on the disk
// nothing is retired, and until this home is retired the archive has no name.
func (c *Connection) Move(ctx context.Context, file *archive.File, progress archive.Progress) (summary archive.Summary, err error) {
	if err := c.takeOver(ctx); err != nil {
		return summary, err
	}
	h := c.holder
	if err := h.home.Depart(); err != nil {
		return summary, err
	}
	if err := h.record("memory.moved"); err != nil {
		return summary, err
	}
	from, to := io.Pipe()
	h.work.Go(func() { to.CloseWithError(archive.Write(ctx, to, h.memory, archive.Move)) })
	summary, err = file.Fill(ctx, from, progress)
	if err = errors.Join(err, from.Close()); err != nil {
		return summary, err
	}
	if err = h.home.Retire(); err == nil {
		err = file.Publish()
	}
	if err != nil {
		return summary, errors.Join(err, h.home.Claim())
	}
	return summary, nil
}

// takeOver waits for the holder to end, which sees its sends through first, and takes its place.
func (c *Connection) takeOver(ctx context.Context) error {
	remote, ok := c.transport.(*http.Transport)
	if !ok {
		return nil
	}
	remote.CloseIdleConnections()
	ctx, cancel := context.WithTimeoutCause(ctx, maxWait, problem.New(problem.Conflict, "another satchel process has kept this Memory for %s, so it was not moved; stop that process, and try again", maxWait))
	defer cancel()
	lock, err := c.folder.await(ctx, func() bool { return false })
	if err != nil {
		return err
	}
	return c.become(lock, Briefly)
}

// record notes in the audit log what the owner did to the whole Memory.
func (s *system) record(event string) error {
	owner, _ := s.Auth.Named(auth.OwnerName) // a damaged list of identities must not cost the record
	return s.Auth.Audit.Append(auth.Record{Event: event, ActorID: owner.ID, Action: "configure", Resource: "system:home", Result: auth.Completed})
}
