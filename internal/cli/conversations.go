package cli

import (
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/conversation"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/system"
	"github.com/satchel/satchel/internal/tool"
)

func (a *app) conversationsCommand() *cobra.Command {
	var limit, offset int
	var search string
	listCommand := a.command("list", "List conversations, newest first", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		page, err := get[conversation.Page](g, fmt.Sprintf("/conversations?limit=%d&offset=%d&search=%s", limit, offset, url.QueryEscape(search)))
		if err != nil {
			return err
		}
		if len(page.Conversations) < page.Total {
			a.notef("Showing %d of %d; --offset shows others.", len(page.Conversations), page.Total)
		}
		return a.result(page.Conversations, func(w io.Writer) {
			table(w, "ID UPDATED MESSAGES TITLE", page.Conversations, func(c conversation.Summary) []string {
				return []string{c.ID, when(c.UpdatedAt), strconv.Itoa(c.MessageCount), c.Title}
			})
		})
	})
	listCommand.Flags().IntVar(&limit, "limit", 20, "how many to show, up to 100")
	listCommand.Flags().IntVar(&offset, "offset", 0, "how many to skip")
	listCommand.Flags().StringVar(&search, "search", "", "show only those that hold this `text`")

	return group("conversations", "Read conversations", listCommand,
		a.command("show ID", "Show a conversation", cobra.ExactArgs(1), system.Briefly, func(g api, args []string) error {
			c, err := get[conversation.Conversation](g, path("conversations", args[0]))
			if err != nil {
				return err
			}
			for _, d := range c.Damage {
				a.warn([]string{d.String()})
			}
			return a.result(c, func(w io.Writer) {
				for _, m := range c.Messages {
					messageFields(w, m)
				}
			})
		}))
}

func messageFields(w io.Writer, m *model.Message) {
	for _, p := range m.Content {
		switch p.Type {
		case model.Text:
			field(w, choose(m.Notice, "satchel", m.Role), strings.Split(p.Text, "\n")...)
		case model.ToolCall:
			field(w, "call", plain.Brief(p.Name+" "+string(p.Arguments), 400))
		case model.ToolResult:
			field(w, choose(p.IsError, "failed", "result"), plain.Brief(tool.Text(p.Result), 400))
		default:
			field(w, m.Role, "["+p.Type+"]")
		}
	}
	if m.Error != nil {
		field(w, "error", m.Error.Message)
	}
}
