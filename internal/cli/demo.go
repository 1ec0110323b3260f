package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

const errand = "This jacket isn't warm enough, exchange it."

// demo is the errand, in a throwaway Memory, at a shop in this process.
type demo struct {
	*app
	modelName string
	keep      bool

	dir   string
	world *paptest.World
	shop  *shop.Shop
}

func (a *app) demoCommand() *cobra.Command {
	d := &demo{app: a}
	c := a.offline("demo", "Run an errand at a demo shop, with nothing to set up", cobra.NoArgs, func(ctx context.Context, _ []string) error { return d.run(ctx) })
	c.Flags().StringVar(&d.modelName, "model", "", "let the agent decide, with this `model` from your own Memory")
	c.Flags().BoolVar(&d.keep, "keep", false, "keep the throwaway Memory, to look at its files")
	return c
}

func (d *demo) run(ctx context.Context) (err error) {
	options := system.Options{Log: d.log()}
	if d.modelName != "" {
		own, err := d.options()
		if err != nil {
			return err
		}
		if options.Model, err = system.BorrowModel(own, d.modelName); err != nil {
			return err
		}
	}
	if d.dir, err = os.MkdirTemp("", "satchel-demo-"); err != nil {
		return err
	}
	if !d.keep {
		defer os.RemoveAll(d.dir)
	}
	if d.world, err = paptest.NewWorld(); err != nil {
		return err
	}
	defer d.world.Close()
	options.Dir, options.KeyFile, options.StateDir, options.Roots = filepath.Join(d.dir, "memory"), filepath.Join(d.dir, "key"), d.dir, d.world.Network.Roots
	if _, err := system.Init(options); err != nil {
		return err
	}
	d.notef("This demo runs wholly on this machine, in a throwaway Memory, with a throwaway certificate authority.")
	return d.connectedTo(ctx, options, system.Briefly, func(g api) error {
		if err := d.openShop(g); err != nil {
			return err
		}
		f := &follower{app: d.app, api: g, piped: true, on: func(e event.Event) error { return d.signIn(ctx, e) }}
		d.notef("\nYou say: %q", errand)
		if options.Model == nil {
			d.notef("No model is in use: the demo makes the agent's calls in a fixed order. With --model NAME, the agent decides.\n")
			err = d.fixedOrder(f)
		} else {
			d.notef("The agent decides what to call, with your model %s (%s).\n", d.modelName, options.Model.Model)
			_, err = d.ask(f, "", "", errand, d.stderr)
		}
		if err != nil {
			return err
		}
		return d.report(g, options.Dir)
	})
}

// openShop starts the shop and a host for the agent's identity, and then does
// what an owner would: identity set, identity export and company add.
func (d *demo) openShop(g api) error {
	shopSite, err1 := d.world.NewSite()
	agentSite, err2 := d.world.NewSite()
	err := errors.Join(err1, err2)
	if err == nil {
		d.shop, err = shop.New(shopSite.Origin, d.world.Network)
	}
	if err != nil {
		return err
	}
	shopSite.Handle(d.shop)
	published := filepath.Join(d.dir, "published")
	agentSite.Handle(http.FileServer(http.Dir(published)))
	if err := g.do(http.MethodPut, "/identity", company.Identity{ClientID: agentSite.Origin + "/agent.json"}); err != nil {
		return err
	}
	if _, err := exportIdentity(g, published); err != nil {
		return err
	}
	status, err := call[company.Status](g, http.MethodPost, "/companies", gateway.NewCompany{Name: "shop", Domain: shopSite.Domain, AllowPrivate: true})
	if err == nil {
		d.notef("Found %s at %s over TLS. Its documents passed every check, and gave the agent %d tools.", status.Organization, status.Domain, len(status.Tools))
	}
	return err
}

func (d *demo) signIn(ctx context.Context, e event.Event) error {
	display, ok := e.(event.Display)
	if !ok {
		return nil
	}
	d.notef("You would open that link yourself. Here the shop signs in its own demo customer, on that page.\n")
	browser := d.world.Network.Transport()
	defer browser.CloseIdleConnections()
	return shop.AnswerAsCustomer(ctx, browser, display.Link, true)
}

func (d *demo) fixedOrder(f *follower) error {
	var found struct {
		Orders   []shop.Order   `json:"orders"`
		Products []shop.Product `json:"products"`
	}
	if err := d.step(f, "shop_sign_in", company.SignInRequest{Scopes: []string{shop.ReadOrders, shop.WriteOrders}}, nil); err != nil {
		return err
	}
	for _, name := range []string{"shop_get_orders", "shop_get_products"} {
		if err := d.step(f, name, struct{}{}, &found); err != nil {
			return err
		}
	}
	order := found.Orders[0]
	warmest := slices.MinFunc(found.Products, func(a, b shop.Product) int { return a.ComfortC - b.ComfortC })
	d.notef("  Order %s is a %s. The warmest on sale is the %s.", order.ID, order.Items[0].Name, warmest.Name)
	return d.step(f, "shop_post_orders_order_id_exchanges", map[string]any{
		"order_id": order.ID, "json": map[string]string{"item_id": order.Items[0].ID, "replacement_sku": warmest.SKU},
	}, nil)
}

// step makes one call as the agent. The owner's denial is not an error.
func (d *demo) step(f *follower, name string, arguments, result any) error {
	raw, err := json.Marshal(arguments, json.Deterministic(true))
	if err != nil {
		return err
	}
	d.noteCall(name, raw)
	outcome, err := f.callTool("", name, jsontext.Value(raw))
	switch {
	case err != nil:
		return err
	case outcome.Outcome == action.Done && result != nil:
		return json.Unmarshal(outcome.Result, result)
	case outcome.Outcome == action.Done || outcome.Outcome == action.Denied && result == nil:
		return nil
	}
	return fmt.Errorf("%s: %s", name, tool.Text(outcome.Result))
}

func (d *demo) report(g api, dir string) error {
	receipts, err := get[gateway.List[*action.Receipt]](g, "/receipts")
	if err != nil {
		return err
	}
	out := struct {
		Receipts  []*action.Receipt `json:"receipts"`
		Exchanges []shop.Exchange   `json:"exchanges"`
		Files     []string          `json:"files"`
		Memory    string            `json:"memory,omitzero"`
	}{Receipts: receipts.Items, Exchanges: d.shop.Exchanges(), Memory: choose(d.keep, dir, "")}
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			out.Files = append(out.Files, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	return d.result(out, func(w io.Writer) {
		fmt.Fprintln(w)
		cards(w, receiptCard, out.Receipts)
		if len(out.Receipts) == 0 {
			fmt.Fprintln(w, "Nothing was done, so there is no receipt.")
		}
		fmt.Fprintf(w, "Exchanges in the shop's own records: %d\n\nFiles written in the Memory:\n  %s\n\n", len(out.Exchanges), strings.Join(out.Files, "\n  "))
		fmt.Fprintln(w, choose(d.keep, "The Memory is in "+dir+", and its key is beside it.", "The Memory is now deleted; --keep keeps it."), "To make your own: satchel init")
	})
}
