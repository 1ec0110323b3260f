package client_test

import (
	"context"
	"fmt"
	"net/http"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/paptest"
)

func Example() {
	world := must(paptest.NewWorld()) // a shop and an agent's published identity, on loopback
	defer world.Close()
	transport, shop := world.Network.Transport(), must(world.NewCompany())
	found := must(client.Discover(context.Background(), transport, shop.Domain))
	session := must(client.New(client.Config{Identity: must(world.NewAgent("Mine", nil)), Company: found, UserID: pap.NewID(), Transport: transport}))
	api := http.Client{Transport: must(session.API(found.Document.APIs[0].URL, shop.Origin))}
	products := must(pap.ReadBody(must(api.Get(shop.Origin+"/products")), pap.MaxDocument))
	fmt.Printf("%s: %.35s\n", found.Document.Organization.Name, products)
	// Output: Demo Outfitters: {"products":[{"sku":"trail-shell-m"
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
