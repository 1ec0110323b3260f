package mcp

import (
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/tool"
)

// resourceTools lets an agent find and read the server's resources.
func (s *Server) resourceTools() []*tool.Tool {
	list := s.tool("list_resources", "List the server's resources, a page at a time.",
		jsontext.Value(`{"type":"object","properties":{"cursor":{"type":"string"}},"additionalProperties":false}`), true)
	list.Run = resourceRun(s, listResources)
	read := s.tool("read_resource", "Read one of the server's resources.",
		jsontext.Value(`{"type":"object","properties":{"uri":{"type":"string"}},"required":["uri"],"additionalProperties":false}`), true)
	read.Run = resourceRun(s, readResource)
	return []*tool.Tool{list, read}
}

type resourceArguments struct {
	Cursor string `json:"cursor"`
	URI    string `json:"uri"`
}

func resourceRun(s *Server, do func(context.Context, *session, resourceArguments) (tool.Result, error)) func(context.Context, tool.Call) (tool.Result, error) {
	return tool.Typed(func(ctx context.Context, call tool.Call, args resourceArguments) (tool.Result, error) {
		result, err := perform(ctx, s, func(ctx context.Context, n *session) (tool.Result, error) {
			return ask(ctx, n, &call, func(ctx context.Context) (tool.Result, error) { return do(ctx, n, args) })
		})
		if err != nil {
			err = tool.NotDone(err) // the protocol's reads change nothing
		}
		return result, err
	})
}

func listResources(ctx context.Context, n *session, args resourceArguments) (tool.Result, error) {
	type entry struct {
		URI         string `json:"uri,omitzero"`
		Template    string `json:"uri_template,omitzero"`
		Name        string `json:"name"`
		Description string `json:"description,omitzero"`
	}
	var listing struct {
		Resources []entry `json:"resources"`
		Next      string  `json:"next_cursor,omitzero"`
	}
	page, err := n.ListResources(ctx, &sdk.ListResourcesParams{Cursor: args.Cursor})
	if err != nil {
		return tool.Result{}, err
	}
	for _, r := range page.Resources {
		listing.Resources = append(listing.Resources, entry{URI: r.URI, Name: r.Name, Description: r.Description})
	}
	if listing.Next = page.NextCursor; args.Cursor != "" {
		return tool.Of(listing)
	}
	for t, err := range n.ResourceTemplates(ctx, nil) {
		if e, ok := errors.AsType[*jsonrpc.Error](err); ok && e.Code == jsonrpc.CodeMethodNotFound {
			break // many servers have none, and say it this way
		} else if err != nil {
			return tool.Result{}, err
		}
		listing.Resources = append(listing.Resources, entry{Template: t.URITemplate, Name: t.Name, Description: t.Description})
	}
	return tool.Of(listing)
}

func readResource(ctx context.Context, n *session, args resourceArguments) (tool.Result, error) {
	read, err := n.ReadResource(ctx, &sdk.ReadResourceParams{URI: args.URI})
	if err != nil {
		return tool.Result{}, err
	}
	var parts []string
	for _, contents := range read.Contents {
		parts = append(parts, resourceText(contents))
	}
	return tool.Result{Value: tool.Quote(strings.Join(parts, "\n"))}, nil
}
