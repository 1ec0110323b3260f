package broker

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/sandbox"
	"github.com/satchel/satchel/internal/vault"
)

// commandOf is the destination of a program's secrets. It is all that decides
// what runs, so editing a connection's record cannot hand them to another program.
func commandOf(p sandbox.Program) string {
	return "the command " + digest(strings.Join(slices.Concat(p.Command, []string{"", p.Dir}, p.Env), "\x00"))
}

func (b *Broker) variables(connection string, p sandbox.Program) (map[string]string, error) {
	variables := map[string]string{}
	if err := b.vault.Get(connectionSecret(connection), commandOf(p), &variables); err != nil && !errors.Is(err, vault.ErrAbsent) {
		return nil, err
	}
	return variables, nil
}

// StoreVariables adds secret variables to those of a connection's program.
func (b *Broker) StoreVariables(connection string, p sandbox.Program, more map[string]string) error {
	variables, err := b.variables(connection, p)
	if err != nil {
		variables = map[string]string{} // they are for another command, or damaged; giving them again is the cure
	}
	maps.Copy(variables, more)
	return b.vault.Put(connectionSecret(connection), commandOf(p), variables)
}

// Variable looks up one of satchel's own variables for a program. It is often a key, so Redact then removes it.
func (b *Broker) Variable(name string) (value string, ok bool) {
	if value, ok = os.LookupEnv(name); ok {
		b.conceal(value)
	}
	return value, ok
}

// StartProgram starts a connection's program with the named secrets in its environment.
func (b *Broker) StartProgram(box *sandbox.Sandbox, connection string, p sandbox.Program, secrets []string) (*sandbox.Process, error) {
	variables, err := b.variables(connection, p)
	p.Env = slices.Clone(p.Env)
	for _, name := range secrets {
		value, ok := variables[name]
		if !ok {
			return nil, errors.Join(err, problem.New(problem.NotConfigured, "the vault has no %s for this command; run `satchel tool login %s --secret-env %[1]s`", name, connection))
		}
		b.conceal(value)
		p.Env = append(p.Env, name+"="+value)
	}
	return box.Start(p)
}
