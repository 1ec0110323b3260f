// Command shop runs the demo shop on loopback until it is interrupted, so that
// you can try the errand with your own Memory and model.
//
// It also hosts your agent's identity, since a real company could not fetch
// one from your laptop and this one needs it all the same.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "shop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	world, err := paptest.NewWorld()
	if err != nil {
		return err
	}
	defer world.Close()
	shopSite, err := world.NewSite()
	if err != nil {
		return err
	}
	demo, err := shop.New(shopSite.Origin, world.Network)
	if err != nil {
		return err
	}
	shopSite.Handle(demo)
	agentSite, err := world.NewSite()
	if err != nil {
		return err
	}
	ca, identity := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "identity")
	agentSite.Handle(http.FileServer(http.Dir(identity)))
	if err := os.WriteFile(ca, world.CA, 0o600); err != nil {
		return err
	}

	fmt.Printf(`The shop is at %s. In another terminal:

  export SSL_CERT_FILE=%s
  satchel identity set %s/agent.json
  satchel identity export %s
  satchel company add shop %s --allow-private
  satchel ask "This jacket isn't warm enough, exchange it."

Your browser will warn about the sign-in page's throwaway certificate.
`, shopSite.Origin, ca, agentSite.Origin, identity, shopSite.Domain)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	<-ctx.Done()
	return nil
}
