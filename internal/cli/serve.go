package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/system"
)

func (a *app) serveCommand() *cobra.Command {
	var listen system.Listen
	var background bool
	c := a.offline("serve", "Serve the Gateway API", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		a.verbose = !background
		options, err := a.options()
		if err != nil {
			return err
		}
		if options.Card = channelCard; background {
			options.Waiting = nil
			return system.Background(ctx, options)
		}
		options.Waiting = func() {
			options.Log.Warn("server.waiting", "reason", "another process holds this Memory; this one will take over when it ends")
		}
		listen.Ready = func(url string) {
			_ = a.saidf(map[string]string{"url": url}, "Serving at %s", url) // it serves even if nobody reads this
		}
		return system.Serve(ctx, options, listen)
	})
	listenFlags(c, &listen)
	c.Flags().BoolVar(&background, "background", false, "serve only other satchel commands, and exit when idle")
	c.Flags().Lookup("background").Hidden = true // chat, mcp and spawn start it
	return c
}

func listenFlags(c *cobra.Command, listen *system.Listen) {
	c.Flags().StringVar(&listen.Address, "listen", "127.0.0.1:3000", "the `HOST:PORT` to listen on; other than loopback needs TLS")
	c.Flags().StringVar(&listen.Origin, "origin", "", "the server's `URL` behind a proxy")
	c.Flags().StringVar(&listen.CertFile, "tls-cert", "", "the certificate's PEM `file`")
	c.Flags().StringVar(&listen.KeyFile, "tls-key", "", "the certificate key's PEM `file`")
}
