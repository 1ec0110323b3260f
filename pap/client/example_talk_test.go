package client_test

import (
	"context"
	"fmt"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

// An agent finds the demo shop, has its user sign in, and asks the shop's agent about an order.
func ExampleClient_Start() {
	ctx, world := context.Background(), must(paptest.NewWorld())
	defer world.Close()
	transport := world.Network.Transport() // for real companies, pap.Network{}.Transport()
	found := must(client.Discover(ctx, transport, must(world.NewCompany()).Domain))
	me := must(world.NewAgent("Example agent", nil)) // a pap.Identity whose Files are published
	session := must(client.New(client.Config{Identity: me, Company: found, UserID: pap.NewID(), Transport: transport}))

	signIn := must(session.StartDirectSignIn(ctx, []string{"orders:read"}, ""))
	check(shop.AnswerAsCustomer(ctx, transport, signIn.Link, true)) // a real user opens the link
	fmt.Println("Signed in at", found.Document.Organization.Name, "with", must(signIn.Wait(ctx)))

	talk := must(session.Start(ctx, "", "", pap.Message{Text: "Where is my order?"}))
	check(talk.Reply(ctx, func(news client.Update) error {
		for _, event := range news.Events {
			if event.Message != nil {
				fmt.Printf("%s: %s\n", event.Message.Role, event.Message.Text)
			}
		}
		return nil
	}))
	// Output:
	// Signed in at Demo Outfitters with [orders:read]
	// user: Where is my order?
	// company: Order ord_1001 is one Trail Shell jacket (M), item itm_1, and it is delivered.
}

// check and must stand for your handling of errors.
func check(err error) { must(0, err) }
