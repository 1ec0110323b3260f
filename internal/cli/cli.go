// Package cli is the satchel command: it parses flags, calls the Gateway API
// and prints. Results go to standard output, and everything else to standard
// error. All text passes through plain.Text on its way to a terminal.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

// The exit statuses.
const (
	success   = 0
	failure   = 1
	wrongCall = 2
)

// errReported fails a command whose result has already said why.
var errReported = errors.New("reported")

// app is one run of the command.
type app struct {
	stdin          *os.File
	stdout, stderr io.Writer

	memory, keyFile    string
	server             string
	json, yes, verbose bool

	// ran says that the arguments were accepted, and a command began.
	ran bool
	// affects says that the command may leave an agent without something that it needs.
	affects bool
	// printed says that the one JSON value has been written.
	printed bool
	input   *bufio.Reader
	lines   <-chan string
	// abandon calls off the reading of lines from a terminal.
	abandon func()
}

// Main runs the command, and returns its exit status.
func Main(args []string) int {
	paceCollector()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	ctx, stop := interruptible()
	defer stop()
	root := a.root(args...)
	root.SetArgs(args)
	a.offerCompletions(root, args)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return success
	case errors.Is(err, errReported):
		return failure
	case !a.ran:
		err = problem.New(problem.Invalid, "%w; see `%s --help`", err, command.CommandPath())
	}
	e := problem.From(err)
	if a.json = a.json || !a.ran && slices.Contains(args, "--json"); a.json && !a.printed {
		_ = a.result(e, nil) // the same goes to standard error
	}
	a.notef("satchel: %s", e.Message)
	if e.Code == problem.Invalid || e.Code == problem.NotConfigured || e.Code == problem.ContextLimitUnknown {
		return wrongCall
	}
	return failure
}

// errInterrupted is the cause when the owner pressed Ctrl-C. Unlike a
// termination by the system, it means that they no longer want what they asked for.
var errInterrupted = errors.New("interrupted")

// interruptible ends a context at the first signal. A second one ends the process.
func interruptible() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed pipe is then only a failed write, and does not end other commands' turns with this process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		defer signal.Stop(signals)
		select {
		case s := <-signals:
			if s == os.Interrupt {
				cancel(errInterrupted)
			}
			cancel(errors.New("terminated"))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// root makes the command that args name, and with no args all of them.
func (a *app) root(args ...string) *cobra.Command {
	root := &cobra.Command{
		Use:           "satchel",
		Short:         "A personal agent that you own",
		Long:          "A personal agent that you own. Its whole state is one folder, the Memory.\n\nTry `satchel demo`, and then start with `satchel init`.",
		Version:       gateway.Build(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.memory, "memory", "", "the Memory `folder` (default $SATCHEL_MEMORY, or ~/satchel-memory)")
	flags.StringVar(&a.keyFile, "key-file", "", "the vault key's `file` (default $SATCHEL_KEY_FILE, or satchel/key in your configuration directory)")
	flags.StringVar(&a.server, "server", "", "the `URL` of a server that this machine is paired with, in place of a Memory here (default $SATCHEL_SERVER)")
	flags.BoolVar(&a.json, "json", false, "print the result as one JSON value")
	flags.BoolVar(&a.yes, "yes", false, "confirm this command; it never approves an agent's action")
	flags.BoolVar(&a.verbose, "verbose", false, "write the structured log to standard error")
	a.addCommands(root, args)
	return root
}

// addCommands stops once it has the one that args name, since making them all
// takes a tenth of a short command's time. So those that scripts run most come first.
func (a *app) addCommands(root *cobra.Command, args []string) {
	each := func(makers ...func() *cobra.Command) (all []func() []*cobra.Command) {
		for _, maker := range makers {
			all = append(all, func() []*cobra.Command { return []*cobra.Command{maker()} })
		}
		return all
	}
	for _, maker := range slices.Concat(
		each(a.askCommand, a.serveCommand),
		[]func() []*cobra.Command{a.instanceCommands, a.channelCommands, a.workCommands, a.grantCommands, a.archiveCommands},
		each(
			a.toolCommand, a.approvalsCommand, a.inboxCommand, a.memoryCommand, a.conversationsCommand, a.receiptsCommand,
			a.initCommand, a.demoCommand, a.doctorCommand, a.homeCommand, a.openCommand, a.browserCommand,
			a.modelCommand, a.usageCommand, a.clientCommand, a.identityCommand, a.companyCommand, a.webCommand,
			a.flowsCommand, a.spendingCommand, a.agentCommand, a.keyCommand, a.auditCommand, a.protectedCommand,
			a.importCommand, a.publishCommand, a.deskCommand, a.serviceCommand,
		),
	) {
		commands := maker()
		root.AddCommand(commands...)
		if len(args) > 0 && slices.ContainsFunc(commands, func(c *cobra.Command) bool { return c.Name() == args[0] }) {
			return
		}
	}
}

// group is a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: use, Short: short, RunE: func(c *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("unknown command %q for %q", args[0], c.CommandPath())
		}
		return errors.New(c.CommandPath() + " needs a command")
	}}
	c.AddCommand(commands...)
	return c
}

// offline is a command that opens no Memory by itself.
func (a *app) offline(use, short string, args cobra.PositionalArgs, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(c *cobra.Command, args []string) error {
		a.ran, a.affects = true, affectsAgents(c)
		return run(c.Context(), args)
	}}
}

// command is a command that calls the Gateway.
func (a *app) command(use, short string, args cobra.PositionalArgs, how system.Use, run func(g api, args []string) error) *cobra.Command {
	return a.offline(use, short, args, func(ctx context.Context, args []string) error {
		return a.connected(ctx, how, func(g api) error { return run(g, args) })
	})
}

func (a *app) connected(ctx context.Context, how system.Use, run func(api) error) error {
	if a.remoteServer() != "" {
		return a.connectedRemotely(ctx, run)
	}
	options, err := a.options()
	if err != nil {
		return err
	}
	return a.connectedTo(ctx, options, how, run)
}

func (a *app) connectedTo(ctx context.Context, options system.Options, how system.Use, run func(api) error) error {
	connection, err := system.Connect(ctx, options, how)
	if err != nil {
		return err
	}
	g := api{ctx: ctx, transport: connection, passphrase: a.passphrase}
	began := time.Now()
	if err = run(g); err == nil && a.affects {
		a.noteNotices(g, began)
	}
	if since := time.Now(); connection.Recover(ctx) {
		a.noteNotices(g, since)
	}
	if errors.Is(context.Cause(ctx), errInterrupted) {
		ctx = context.WithoutCancel(ctx) // Ctrl-C was meant for this command, not for those that it serves
	}
	return cmp.Or(err, connection.Close(ctx, func() {
		a.notef("Finished. Staying until the other satchel commands on this Memory have finished too; stopping this one stops them.")
	}))
}

func (a *app) options() (system.Options, error) {
	state, err := stateDir()
	if a.remoteServer() != "" {
		err = errOnlyAtHome()
	}
	if err != nil {
		return system.Options{}, err
	}
	home, _ := os.UserHomeDir() // without one, the default is in the working directory
	return system.Options{
		Dir:      cmp.Or(a.memory, os.Getenv("SATCHEL_MEMORY"), filepath.Join(home, "satchel-memory")),
		KeyFile:  cmp.Or(a.keyFile, os.Getenv("SATCHEL_KEY_FILE"), filepath.Join(state, "key")),
		Prompts:  a.keyPrompts(),
		StateDir: state,
		Log:      a.log(),
		Waiting:  func() { a.notef("Waiting for another satchel process to let go of this Memory.") },
	}, nil
}

func stateDir() (string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", problem.New(problem.NotConfigured, "cannot find your configuration directory (%w); set HOME", err)
	}
	return filepath.Join(config, "satchel"), nil
}

// log writes JSON Lines. A message is an event's stable name; docs/logs.md lists them.
func (a *app) log() *slog.Logger {
	if !a.verbose {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.MessageKey {
			attr.Key = "event"
		}
		return attr
	}}))
}
