package client_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

// An agent finds the demo shop, has its user sign in, and exchanges a jacket on
// approved terms. must stands for your handling of errors.
func Example() {
	ctx := context.Background()
	world := must(paptest.NewWorld())
	defer world.Close()
	site := must(world.NewSite())
	site.Handle(must(shop.New(site.Origin, world.Network)))

	transport := world.Network.Transport() // for real companies, pap.Network{}.Transport()
	found := must(client.Discover(ctx, transport, site.Domain))
	session := must(client.New(client.Config{
		Identity: must(world.NewAgent("Example agent", nil)), Company: found, UserID: pap.NewID(), Transport: transport,
	}))

	// A real agent shows signIn.Link and signIn.Code, and its user answers.
	signIn := must(session.StartDeviceSignIn(ctx, []string{shop.WriteOrders}))
	if err := shop.AnswerAsCustomer(ctx, transport, signIn.Link, true); err != nil {
		panic(err)
	}
	fmt.Println("Signed in at", found.Document.Organization.Name, "with", must(signIn.Wait(ctx)))

	api := must(session.Service(site.Origin))
	exchange := func(header http.Header) (int, []byte) {
		body := strings.NewReader(`{"item_id":"itm_1","replacement_sku":"summit-down-m"}`)
		req := must(http.NewRequestWithContext(ctx, http.MethodPost, site.Origin+"/orders/ord_1001/exchanges", body))
		req.Header = header
		resp := must(api.RoundTrip(req))
		return resp.StatusCode, must(pap.ReadBody(resp, pap.MaxDocument))
	}
	operation := client.ReadError(exchange(http.Header{})).Operation
	fmt.Println(operation.Summary)

	// Once the user has approved, the same request goes again with the approval.
	approval := pap.Approval{OperationID: operation.ID, Revision: operation.Revision, Approver: pap.ApproverUser}
	status, _ := exchange(http.Header{pap.HeaderApproval: {must(approval.Header())}})
	fmt.Println(http.StatusText(status))

	// Output:
	// Signed in at Demo Outfitters with [orders:write]
	// Exchange the Trail Shell jacket (M) on order ord_1001 for the Summit Down jacket (M). The difference of 70.00 USD goes on the card used for the order.
	// Created
}
