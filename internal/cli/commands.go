package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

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
	for _, maker := range []func() *cobra.Command{
		a.askCommand, a.serveCommand, a.statusCommand, a.keepCommand, a.readPDFCommand, a.spawnCommand, a.toolCommand, a.mcpCommand, a.chatCommand,
		a.sendCommand, a.attachCommand, a.startCommand, a.stopCommand, a.harvestCommand, a.retireCommand,
		a.approvalsCommand, a.inboxCommand, a.memoryCommand, a.conversationsCommand, a.receiptsCommand,
		a.runCommand, a.workflowCommand, a.taskCommand, a.scheduleCommand, a.webhookCommand,
		a.grantCommand, a.grantsCommand, a.revokeCommand, a.whyCommand, a.pauseCommand, a.resumeCommand, a.protectedModeCommand,
		a.typeCommand, a.teamCommand, a.capabilityCommand, a.slotCommand, a.channelCommand, a.deviceCommand, a.peerCommand,
		a.backupCommand, a.moveCommand, a.restoreCommand,
		a.initCommand, a.demoCommand, a.doctorCommand, a.homeCommand, a.openCommand, a.browserCommand,
		a.modelCommand, a.usageCommand, a.clientCommand, a.identityCommand, a.companyCommand, a.webCommand,
		a.flowsCommand, a.spendingCommand, a.agentCommand, a.keyCommand, a.auditCommand, a.protectedCommand,
		a.importCommand, a.publishCommand, a.deskCommand, a.serviceCommand,
	} {
		command := maker()
		if root.AddCommand(command); len(args) > 0 && command.Name() == args[0] {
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
		var names []string
		for _, each := range commands {
			if !each.Hidden {
				names = append(names, each.Name())
			}
		}
		return fmt.Errorf("%s needs a command: %s", use, strings.Join(names, ", "))
	}}
	c.AddCommand(commands...)
	return c
}

// offline is a command that opens no Memory by itself.
func (a *app) offline(use, short string, args cobra.PositionalArgs, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(c *cobra.Command, args []string) error {
		a.ran, a.affects = true, affectsAgents(c)
		if err := checkNotEmpty(c, args); err != nil {
			return err
		}
		return run(c.Context(), args)
	}}
}

// checkNotEmpty refuses the word that an unset variable leaves, where it would count as left out: as every rule, no condition, no key, this folder or the default Memory or database.
func checkNotEmpty(c *cobra.Command, args []string) error {
	if at := slices.Index(args, ""); at >= 0 && (c.ArgsLenAtDash() < 0 || at < c.ArgsLenAtDash()) {
		return problem.New(problem.Invalid, "argument %d is empty; the command is `%s %s`", at+1, c.Parent().CommandPath(), c.Use)
	}
	for _, name := range []string{"memory", "key-file", "server", "agent", "client", "when", "until", "between", "database", "key-env", "to", "protect"} {
		if flag := c.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return problem.New(problem.Invalid, "--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// command is a command that calls the Gateway.
func (a *app) command(use, short string, args cobra.PositionalArgs, how system.Use, run func(g api, args []string) error) *cobra.Command {
	return a.offline(use, short, args, func(ctx context.Context, args []string) error {
		return a.connected(ctx, how, func(g api) error { return run(g, args) })
	})
}
