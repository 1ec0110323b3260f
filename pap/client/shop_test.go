package client_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

// atTheShop returns a Client of the real company, and a way to sign it in.
func atTheShop(t *testing.T) (*paptest.Company, *client.Client, func()) {
	t.Parallel()
	world := newWorld(t)
	company, transport := must(world.NewCompany()), world.Network.Transport()
	c := must(client.New(client.Config{
		Identity: must(world.NewAgent("Agent", nil)), Company: must(client.Discover(t.Context(), transport, company.Domain)), UserID: pap.NewID(), Transport: transport,
	}))
	return company, c, func() {
		started := must(c.StartDirectSignIn(t.Context(), []string{shop.ReadOrders, shop.WriteOrders}, ""))
		check(shop.AnswerAsCustomer(t.Context(), transport, started.Link, true))
		must(started.Wait(t.Context()))
	}
}

func TestSection7AnOperationThroughTheMCPLibrary(t *testing.T) {
	company, c, signIn := atTheShop(t)
	signIn()
	endpoint := company.Origin + "/mcp"
	transport := &mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: &http.Client{Transport: must(c.MCP(endpoint))}}
	server := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil))
	defer func() { check(server.Close()) }()
	call := func(ctx context.Context, meta map[string]any) (bool, []byte, error) {
		result, err := server.CallTool(ctx, &mcp.CallToolParams{
			Meta: meta, Name: "exchange_item", Arguments: object{"order_id": "ord_1001", "item_id": "itm_1", "replacement_sku": "summit-down-m"},
		})
		if err != nil {
			return false, nil, err
		}
		return result.IsError, must(json.Marshal(result.StructuredContent)), nil
	}
	isError, content, err := call(t.Context(), nil)
	check(err)
	op := must(c.Company().FromTool(isError, content, nil)).Operation
	equal(t, "exchanges before the approval", len(company.Shop.Exchanges()), 0)
	for range 2 {
		equal(t, "the verdict", must(c.ApproveTool(t.Context(), pap.Approval{OperationID: op.ID, Revision: op.Revision, Approver: pap.ApproverUser}, call)), client.Verdict{})
	}
	equal(t, "exchanges", len(company.Shop.Exchanges()), 1)
}

func TestSection8AWholeConversationAtTheShop(t *testing.T) {
	company, c, signIn := atTheShop(t)
	ctx, staff := t.Context(), company.Shop.Company
	// until follows a conversation to the first event that fits.
	until := func(v *client.Conversation, fits func(pap.Event) bool) (found pap.Event) {
		t.Helper()
		following, stop := context.WithCancel(ctx)
		defer stop()
		err := v.Follow(following, func(u client.Update) error {
			for _, e := range u.Events {
				if found.ID == "" && fits(e) {
					found = e
					stop()
				}
			}
			return nil
		})
		equal(t, "the event came", found.ID != "" && (err == nil || errors.Is(err, context.Canceled)), true)
		return found
	}
	ofType := func(kind string) func(pap.Event) bool { return func(e pap.Event) bool { return e.Type == kind } }
	reply := func(e pap.Event) bool { return e.Message != nil && e.Message.Role == pap.RoleCompany }

	v := must(c.Start(ctx, "", "", pap.Message{Text: "What is the returns policy?", Context: pap.Context{pap.ContextLocale: "en-GB"}}))
	equal(t, "the link", until(v, reply).Message.Links()[0].URL, company.Origin+"/returns")

	exchange := pap.Message{Text: "Please exchange the jacket."}
	check(v.Send(ctx, "", exchange))
	equal(t, "scopes needed", until(v, ofType(pap.EventAuthorization)).Scope, "orders:read orders:write")
	signIn()
	check(v.Send(ctx, "", exchange))
	op := must(c.Company().FromMessage(until(v, func(e pap.Event) bool { return reply(e) && e.Message.Extensions != nil }).Message)).Operation
	check(v.Approve(ctx, "", pap.Approval{OperationID: op.ID, Revision: op.Revision, Approver: pap.ApproverUser}))
	check(v.Reply(ctx, new(transcript).add))
	equal(t, "exchanges", len(company.Shop.Exchanges()), 1)

	check(v.Handoff(ctx, ""))
	equal(t, "the handoff", until(v, ofType(pap.EventState)).Handoff, pap.HandoffPending)
	check(staff.Say(ctx, v.Place().ID, pap.Message{Author: pap.Author{Name: "Support"}, Text: "How can I help?"}))
	v = must(c.Resume(v.Place()))
	equal(t, "who wrote it", until(v, func(e pap.Event) bool { return reply(e) && e.Message.Author.Human() }).Message.Author.Name, "Support")
	equal(t, "the responder", v.Place().Responder, pap.AuthorHuman)

	check(staff.AskForUser(ctx, v.Place().ID, "To confirm the size."))
	direct := must(v.Direct(ctx, "", until(v, ofType(pap.EventUserRequested)).ID, "Medium, please."))
	fails(t, v.Send(ctx, "", hello), pap.DirectConversationOpen)
	check(v.Close(ctx, ""))
	heard := new(transcript)
	check(direct.Follow(ctx, heard.add)) // which closes with its parent
	equal(t, "the user's words in "+heard.String(), strings.Contains(heard.String(), "Medium, please."), true)
}
