package cli

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/action"
	stage "github.com/satchel/satchel/internal/demo"
	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/inbox"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/workflow"
	"github.com/satchel/satchel/pap/paptest"
	"github.com/satchel/satchel/pap/shop"
)

const errand = "This jacket isn't warm enough, exchange it."

const exchangeFile = "agents/assistant/definition/workflows/exchange.yaml"

//go:embed demo_exchange.yaml
var exchangeWorkflow []byte

// demo is the errand, in a throwaway Memory, at a shop in this process.
type demo struct {
	*app
	modelName string
	keep, web bool

	dir   string
	world *paptest.World
	shop  *shop.Shop
	site  *paptest.Site
	// denied says that the owner did not approve.
	denied bool
}

func (a *app) demoCommand() *cobra.Command {
	d := &demo{app: a}
	c := a.offline("demo", "Run an errand at a demo shop, with nothing to set up", cobra.NoArgs, func(ctx context.Context, _ []string) error { return d.run(ctx) })
	c.Flags().StringVar(&d.modelName, "model", "", "let the agent decide, with this `model` from your own Memory")
	c.Flags().BoolVar(&d.keep, "keep", false, "keep the throwaway Memory, to look at its files")
	c.Flags().BoolVar(&d.web, "web", false, "show it in a browser: your side, the shop's, and the traffic between them")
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
	if err := d.openShop(options.Dir); err != nil {
		return err
	}
	if d.web {
		return d.show(ctx, options)
	}
	return d.connectedTo(ctx, options, system.Briefly, func(g api) error {
		if err := d.addShop(g); err != nil {
			return err
		}
		f := &follower{app: d.app, api: g, piped: true, on: func(e event.Event) error { return d.hear(ctx, e) }}
		d.notef("\nYou say: %q", errand)
		if options.Model == nil {
			d.notef("No model is in use: the agent follows the workflow %s. With --model NAME, it decides.\n", exchangeFile)
			err = d.runWorkflow(f)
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

// show serves the web app, in which the owner starts the errand.
func (d *demo) show(ctx context.Context, options system.Options) error {
	options.Demo = &stage.Stage{Shop: d.shop, Origin: d.site.Origin, Network: d.world.Network, Errand: errand, Workflow: choose(options.Model == nil, "exchange", "")}
	d.site.Handle(options.Demo)
	return d.serveWhile(ctx, options, system.Listen{Address: "127.0.0.1:0"}, func(g api) error {
		if err := d.addShop(g); err != nil {
			return err
		}
		return d.printLink(g, "demo")
	})
}

// openShop starts the shop, and puts the errand's workflow in the agent's definition.
func (d *demo) openShop(memoryDir string) (err error) {
	if d.site, err = d.world.NewSite(); err != nil {
		return err
	}
	if d.shop, err = shop.New(d.site.Origin, d.world.Network); err != nil {
		return err
	}
	d.site.Handle(d.shop)
	return memory.WriteOutside(filepath.Join(memoryDir, exchangeFile), exchangeWorkflow)
}

// addShop starts a host for the agent's identity, and then does what an owner
// would: identity set, identity export and company add.
func (d *demo) addShop(g api) error {
	agentSite, err := d.world.NewSite()
	if err != nil {
		return err
	}
	published := filepath.Join(d.dir, "published")
	agentSite.Handle(http.FileServer(http.Dir(published)))
	if err := g.do(http.MethodPut, "/identity", company.Identity{ClientID: agentSite.Origin + "/agent.json"}); err != nil {
		return err
	}
	if _, err := exportIdentity(g, published); err != nil {
		return err
	}
	status, err := call[company.Status](g, http.MethodPost, "/companies", gateway.NewCompany{Name: "shop", Domain: d.site.Domain, AllowPrivate: true})
	if err == nil {
		d.notef("Found %s at %s over TLS. Its documents passed every check, and gave the agent %d tools.", status.Organization, status.Domain, len(status.Tools))
	}
	return err
}

// hear signs in when the shop asks for that.
func (d *demo) hear(ctx context.Context, e event.Event) error {
	if result, ok := e.(event.ApprovalResult); ok {
		d.denied = result.Decision != inbox.Approved
	}
	display, ok := e.(event.Display)
	if !ok {
		return nil
	}
	d.notef("You would open that link yourself. Here the shop signs in its own demo customer, on that page.\n")
	browser := d.world.Network.Transport()
	defer browser.CloseIdleConnections()
	return shop.AnswerAsCustomer(ctx, browser, display.Link, true)
}

// runWorkflow runs the errand. The owner's denial is not an error.
func (d *demo) runWorkflow(f *follower) error {
	t, err := f.task("/task-streams", gateway.NewTask{Workflow: "exchange"})
	if err == nil && t.Status != workflow.Done && !d.denied {
		err = fmt.Errorf("the workflow is %s: %s", t.Status, t.Error)
	}
	return err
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
