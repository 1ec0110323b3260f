package cli

import "github.com/spf13/cobra"

// channelCommands are the ways to reach an agent, besides ask and the web app.
func (a *app) channelCommands() []*cobra.Command {
	return []*cobra.Command{a.mcpCommand(), a.peerCommand()}
}
