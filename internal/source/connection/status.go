package connection

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/mcp"
	"github.com/satchel/satchel/internal/tool"
)

// staleAfter is how long a sign-in may go without a refresh before the owner is warned.
const staleAfter = 3 * 24 * time.Hour

// Status is a connection as the owner sees it.
type Status struct {
	Record
	Credential broker.Standing `json:"credential,omitzero"`
	Tools      []Entry         `json:"tools"`
	// Held names the tools that wait for acceptance.
	Held []string `json:"held,omitempty"`
	// LeftOut says, of each tool or operation that is not offered, why not.
	LeftOut []string `json:"left_out,omitempty"`
	// Waiting is what the owner should do about it.
	Waiting []string `json:"waiting,omitempty"`
	// Problem says why it cannot be used.
	Problem string `json:"problem,omitzero"`
}

// Entry is one of a connection's tools.
type Entry struct {
	Name        string      `json:"name"`
	Effect      tool.Effect `json:"effect"`
	Description string      `json:"description"`
}

// List returns what is on record of each connection. It starts and dials nothing.
func (s *Connections) List(ctx context.Context) []Status {
	var all []Status
	for _, c := range s.all() {
		all = append(all, c.status(ctx))
	}
	return all
}

// Check refreshes a connection's sign-in if that is due, and asks a server for its tools.
func (s *Connections) Check(ctx context.Context, name string) (Status, error) {
	c, err := s.usable(name)
	if c == nil {
		return Status{}, err
	}
	if err == nil && c.URL != "" {
		err = c.refresh()
	}
	if err == nil && c.server != nil {
		err = c.server.Refresh(ctx)
	}
	status := c.status(ctx)
	if err != nil {
		status.Problem = s.explain(err).Error()
	}
	return status, nil
}

func (c *connection) status(ctx context.Context) Status {
	status := Status{Record: c.record()}
	tools, err := c.tools(ctx)
	for _, t := range tools {
		status.Tools = append(status.Tools, Entry{Name: t.Name, Effect: t.Effect, Description: plain.Brief(t.Description, 200)})
	}
	if errors.Is(err, mcp.ErrUnlisted) {
		status.Waiting, err = []string{err.Error()}, nil
	}
	if err == nil {
		err = errors.Join(c.describeTools(&status), c.describeAccess(&status))
	}
	if err != nil {
		status.Problem = err.Error()
	}
	return status
}

func (c *connection) describeTools(status *Status) error {
	if c.server == nil {
		api, err := c.loadAPI()
		status.LeftOut = api.leftOut
		return err
	}
	review, err := c.server.Review()
	for _, held := range review.Held {
		status.Held = append(status.Held, held.Tool)
	}
	if status.LeftOut = review.LeftOut; len(status.Held) > 0 {
		status.Waiting = append(status.Waiting, fmt.Sprintf("new or changed tools are held: %d; run `satchel tool accept %s`", len(status.Held), c.Name))
	}
	return err
}

func (c *connection) describeAccess(status *Status) error {
	if len(c.Command) > 0 {
		if _, err := exec.LookPath(c.Command[0]); err != nil && !strings.Contains(c.Command[0], "/") {
			return fmt.Errorf("the program %q is not in PATH; install it", c.Command[0])
		}
		_, err := c.Sandbox.Mechanism(false)
		if err != nil && c.Unconfined {
			status.Waiting, err = append(status.Waiting, "it runs unconfined, as you allowed, and so can read the vault's key"), nil
		}
		return waivable(err)
	}
	link, err := c.link()
	if err != nil {
		return err
	}
	status.Credential, err = link.Standing()
	if status.Credential.Needed {
		status.Waiting = []string{fmt.Sprintf("it needs a sign-in; run `satchel tool login %s`", c.Name)}
	}
	if last := status.Credential.RefreshedAt; !last.IsZero() && time.Since(last) > staleAfter {
		status.Waiting = append(status.Waiting, fmt.Sprintf("its sign-in has not been refreshed for %d days, and may lapse; run `satchel tool status %s`, or keep `satchel serve` running",
			time.Since(last)/(24*time.Hour), c.Name))
	}
	return err
}

// Review asks a server for its tools, and returns those that are held.
func (s *Connections) Review(ctx context.Context, name string) (mcp.Review, error) {
	c, err := s.serverNamed(name)
	if err != nil {
		return mcp.Review{}, err
	}
	if err := c.server.Refresh(ctx); err != nil {
		return mcp.Review{}, s.explain(err)
	}
	return c.server.Review()
}

// Accept lets agents use the tools of a review: those named, or all.
func (s *Connections) Accept(ctx context.Context, name, version string, tools []string, by string) (Status, error) {
	c, err := s.serverNamed(name)
	if err != nil {
		return Status{}, err
	}
	err = c.server.Accept(version, tools...)
	if err := errors.Join(err, c.audit("connection.accepted", by, err)); err != nil {
		return Status{}, err
	}
	return c.status(ctx), nil
}

func (s *Connections) serverNamed(name string) (*connection, error) {
	c, err := s.usable(name)
	if err == nil && c.server == nil {
		err = invalid("%s is an API, whose tools never change; to take a newer description, remove it and add it again", name)
	}
	return c, err
}
