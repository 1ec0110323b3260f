package company_test

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/company"
	"github.com/satchel/satchel/pap/paptest"
)

// A restaurant with no accounts books a table, once, on terms that the user has
// approved. must stands for your handling of errors.
func Example() {
	world := must(paptest.NewWorld())
	defer world.Close()
	site := must(world.NewSite())

	server := must(company.New(company.Config{
		Origin:  site.Origin,
		Name:    "Example Restaurant",
		APIs:    []pap.API{{Type: "openapi", URL: site.Origin + "/openapi.json", Description: "Bookings"}},
		Network: world.Network, // a real company leaves this out
	}))
	type terms struct {
		Day string `json:"day"`
	}
	mux := http.NewServeMux()
	server.Mount(mux)
	mux.Handle("POST /bookings/{day}", server.Protect(func(w http.ResponseWriter, r *http.Request, caller company.Caller) {
		company.Operate(server, w, r, caller, company.Action[terms]{
			Offer: func() (terms, string, error) {
				return terms{Day: r.PathValue("day")}, "A table on " + r.PathValue("day") + ".", nil
			},
			Perform: func(t terms) (int, any, error) {
				fmt.Println("Booking", t.Day)
				return http.StatusCreated, t, nil
			},
		})
	}))
	site.Handle(mux)

	// An agent asks, and then sends its approval twice.
	transport := world.Network.Transport()
	session := must(client.New(client.Config{
		Identity: must(world.NewAgent("Example agent", nil)), UserID: pap.NewID(), Transport: transport,
		Company: must(client.Discover(context.Background(), transport, site.Domain)),
	}))
	api, req := must(session.Service(site.Origin)), must(http.NewRequest(http.MethodPost, site.Origin+"/bookings/Friday", nil))
	for range 3 {
		resp := must(api.RoundTrip(req))
		fmt.Println(resp.Status)
		if op := client.ReadError(resp.StatusCode, must(pap.ReadBody(resp, pap.MaxDocument))).Operation; op != nil {
			req.Header.Set(pap.HeaderApproval, must(pap.Approval{OperationID: op.ID, Revision: op.Revision, Approver: pap.ApproverUser}.Header()))
		}
	}

	// Output:
	// 403 Forbidden
	// Booking Friday
	// 201 Created
	// 201 Created
}

// A bookshop gives agents one tool, over MCP and through its own agent.
func ExampleTool() {
	cancel := company.Tool{
		Name: "cancel_order", Description: "Cancel an order. The first answer is approval_required", Scopes: []string{"orders"},
		Input: []byte(`{"type": "object", "required": ["order"], "properties": {"order": {"type": "string"}}, "additionalProperties": false}`),
		Offer: func(_ context.Context, _ company.Caller, arguments jsontext.Value) (any, string, error) {
			return arguments, "Cancel the order, and refund it in full.", nil
		},
		Perform: func(_ context.Context, caller company.Caller, op company.Operation) (any, error) {
			return "Cancelled for " + caller.Account + ": " + string(op.Terms), nil
		},
	}
	server, err := company.New(company.Config{
		Origin: "https://books.example", Name: "Example Books",
		Scopes: []company.Scope{{Name: "orders", Description: "Cancel your orders"}},
		OpenID: &company.OpenID{Issuer: "https://login.books.example", ClientID: "agents", ClientSecret: os.Getenv("SECRET")},
		Tools:  []company.Tool{cancel},
		MCP:    "Orders",
		Agent: &company.Agent{Description: "Cancellations", Reply: func(ctx context.Context, turn *company.Turn) error {
			if turn.Message == nil || turn.Message.Data == nil {
				return turn.Say(ctx, pap.Message{Text: "Which order?"})
			}
			_, _, err := turn.Call(ctx, cancel.Name, turn.Message.Data) // which only proposes
			return err
		}},
	})
	fmt.Println(err)
	server.Mount(http.NewServeMux())
	// Output: <nil>
}
