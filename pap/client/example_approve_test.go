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

// An exchange is performed once, on the terms that were approved, though the answer is lost.
func ExampleService_Approve() {
	ctx, world := context.Background(), must(paptest.NewWorld())
	defer world.Close()
	company, transport := must(world.NewCompany()), world.Network.Transport()
	found := must(client.Discover(ctx, transport, company.Domain))
	session := must(client.New(client.Config{Identity: must(world.NewAgent("Example agent", nil)), Company: found, UserID: pap.NewID(), Transport: transport}))
	signIn := must(session.StartDeviceSignIn(ctx, []string{"orders:write"}))
	check(shop.AnswerAsCustomer(ctx, transport, signIn.Link, true)) // a real user opens the link, and checks signIn.Code
	must(signIn.Wait(ctx))

	api := must(session.API(found.Document.APIs[0].URL, company.Origin))
	exchange := func() *http.Request {
		body := strings.NewReader(`{"item_id":"itm_1","replacement_sku":"summit-down-m"}`)
		return must(http.NewRequestWithContext(ctx, http.MethodPost, company.Origin+"/orders/ord_1001/exchanges", body))
	}
	resp := must(api.RoundTrip(exchange()))
	operation := must(found.FromAPI(resp.StatusCode, must(pap.ReadBody(resp, pap.MaxDocument)), nil)).Operation
	fmt.Println(operation.Summary) // for the user, with the company's domain and the terms

	company.Misbehave(paptest.LosesApprovalAnswer)
	resp = must(api.Approve(exchange(), pap.Approval{OperationID: operation.ID, Revision: operation.Revision, Approver: pap.ApproverUser}))
	fmt.Println(resp.Status, len(company.Shop.Exchanges()))
	// Output:
	// Exchange the Trail Shell jacket (M) on order ord_1001 for the Summit Down jacket (M). The difference of 70.00 USD goes on the card used for the order.
	// 201 Created 1
}
