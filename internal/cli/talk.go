package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/company"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/tool"
)

const talksRoute = "company-conversations"

func (a *app) companyConversationCommand() *cobra.Command {
	// speak is a command whose arguments after the first are the owner's words.
	speak := func(use, short string, least int, route func(first string, body *gateway.Words) string) *cobra.Command {
		return a.offline(use, short, cobra.MinimumNArgs(least), func(ctx context.Context, args []string) (err error) {
			var body gateway.Words
			if body.Text, err = a.argument(ctx, strings.Join(args[1:], " ")); err != nil {
				return err
			}
			return a.connected(ctx, system.AtLength, func(g api) error {
				at := route(args[0], &body)
				return a.printTalk(call[company.Conversation](g, http.MethodPost, at, body))
			})
		})
	}
	end := func(use, short, route string) *cobra.Command {
		return a.command(use, short, cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
			return a.printTalk(call[company.Conversation](g, http.MethodPost, path(talksRoute, args[0], route), nil))
		})
	}
	return group("conversation", "Read conversations with companies, and write in them yourself",
		a.command("list", "List the open ones and the last closed, after asking for news", cobra.NoArgs, system.AtLength, func(g api, _ []string) error {
			return list(a, g, path(talksRoute), "No conversation with a company.", "ID COMPANY DOMAIN ACCOUNT STARTED STATE", func(c company.Conversation) []string {
				return []string{c.ID, c.Company, c.Domain, cmp.Or(c.Account, "signed out"), when(c.StartedAt), cmp.Or(c.Problem, talkState(c))}
			})
		}),
		a.command("show ID", "Show one, and who wrote each message", cobra.ExactArgs(1), system.AtLength, func(g api, args []string) error {
			return a.printTalk(get[company.Conversation](g, path(talksRoute, args[0])))
		}),
		speak("start NAME[/ACCOUNT] TEXT", "Start one in your own words; - reads them from standard input", 2, func(first string, body *gateway.Words) string {
			name, label, _ := strings.Cut(first, "/")
			body.Account = label
			return path("companies", name, "conversations")
		}),
		speak("say ID TEXT", "Write in one, in your own words", 2, func(id string, _ *gateway.Words) string { return path(talksRoute, id, "messages") }),
		speak("direct ID [TEXT]", "Start a Direct Conversation from one, which no agent of yours reads or writes", 1, func(id string, _ *gateway.Words) string { return path(talksRoute, id, "direct") }),
		end("decline ID", "Tell a company that asked for you that you will not talk directly", "refusal"),
		end("close ID", "Close one; what it started, such as an order, goes on", "closing"),
		a.confirmed("Delete your copy of this conversation?",
			a.command("forget ID", "Delete your copy of a closed one", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
				if err := g.do(http.MethodDelete, path(talksRoute, args[0]), nil); err != nil {
					return err
				}
				return a.saidf(named{Name: args[0], Status: "forgotten"}, "Deleted %s. What your agent sent and heard stays in its receipts and its own conversation.", args[0])
			})),
		a.command("confirm ID", "See the terms that it last proposed, and approve or deny them", cobra.ExactArgs(1), system.ToAct, func(g api, args []string) error {
			c, err := get[company.Conversation](g, path(talksRoute, args[0]))
			if err != nil {
				return err
			}
			arguments, _ := tool.Of(map[string]string{"conversation": c.ID}) // strings always encode
			outcome, err := (&follower{app: a, api: g}).callTool("owner", c.Company+"_confirm", arguments.Value)
			if err != nil {
				return err
			}
			var after struct {
				Replies []company.Entry `json:"replies"`
			}
			if a.json || outcome.Outcome != action.Done || json.Unmarshal(outcome.Result, &after) != nil {
				return a.printOutcome(outcome)
			}
			c.Entries = after.Replies
			return a.printTalk(c, nil)
		}))
}

func (a *app) printTalk(c company.Conversation, err error) error {
	if err != nil {
		return err
	}
	if c.Problem != "" {
		defer a.warn([]string{"there may be more than this: " + c.Problem})
	}
	return a.result(c, func(w io.Writer) { talkCard(w, c) })
}

func talkState(c company.Conversation) string {
	state := "open"
	switch {
	case c.Ended != "":
		state = "ended, since " + c.Ended
	case c.Closed:
		state = "closed"
	case c.AsksForOwner:
		state = "it asks for you"
	case c.WaitingForPerson:
		state = "waiting for a person"
	case c.Working:
		state = "it is replying"
	case c.Responder == company.ByPerson:
		state = "a person answers"
	}
	return choose(c.Direct, "direct; ", "") + state
}

func talkCard(w io.Writer, c company.Conversation) {
	fmt.Fprintf(w, "Conversation %s with %s, %s (%s)\n", c.ID, c.Domain, choose(c.Account != "", "as "+c.Account, "signed out"), talkState(c))
	for _, e := range c.Entries {
		who := map[string]string{company.FromOwner: "You", company.FromAgent: "Your agent"}[e.From]
		switch {
		case who != "":
		case e.Author == "":
			who = c.Domain
		default:
			who = choose(e.Author == company.ByPerson, "A person at ", "The agent of ") + c.Domain + choose(e.Name != "", ", "+plain.Quoted(e.Name), "")
		}
		fmt.Fprintf(w, "\n%s, %s\n", who, when(e.At))
		entryFields(w, c, e)
	}
}

func entryFields(w io.Writer, c company.Conversation, e company.Entry) {
	if e.Note != "" {
		field(w, "Note", e.Note+choose(e.Scopes != "", " Scopes: "+e.Scopes, ""))
	}
	if e.Text != "" {
		field(w, "Says", strings.Split(e.Text, "\n")...)
	}
	if e.Data != nil {
		field(w, "Data", jsonLines(e.Data)...)
	}
	for _, l := range e.Links {
		field(w, "Link", "on "+l.Domain+choose(l.Title != "", ", titled "+plain.Quoted(l.Title), ""), l.URL)
	}
	if op := e.Operation; op != nil {
		field(w, "Proposes", jsonLines(op.Terms)...)
		field(w, "Note", "Only an approval makes it act: satchel company conversation confirm "+c.ID)
	}
	if e.Declined != nil {
		field(w, "Declines", "the approval, and has done nothing. "+plain.Quoted(e.Declined.Reason))
	}
}
