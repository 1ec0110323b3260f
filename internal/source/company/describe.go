package company

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

// describe reads what a verified company offers. Its MCP servers are only named: listing one takes a Session.
func describe(ctx context.Context, transport http.RoundTripper, found *client.Company) (*verification, error) {
	v := outline(found)
	for _, at := range v.Descriptions {
		if err := v.addAPI(ctx, transport, at); err != nil {
			return nil, explain(found.Domain, fmt.Errorf("the OpenAPI description at %s: %w", at, err))
		}
	}
	return v, nil
}

// outline is what discovery alone says of that.
func outline(found *client.Company) *verification {
	v := &verification{company: found, at: time.Now(), offer: offer{
		Format: cacheFormat, Operations: found.Document.Lists(pap.Operations()), HasIssuer: found.Issuer != nil,
		CanSignIn: found.CanSignIn() == nil, Scopes: found.Scopes(), Tasks: found.Document.Tasks != nil,
	}}
	if v.Agents = found.Document.Conversations(); len(v.Agents) == 0 && found.Document.Agent != nil {
		v.unsupported = append(v.unsupported, "its agent, which speaks only other protocols")
	}
	tooMany := func(what, at string) {
		v.unsupported = append(v.unsupported, fmt.Sprintf("the %s at %s, past the limit of %d", what, plain.Brief(at, 200), maxAPIs))
	}
	for _, extra := range v.Agents[min(len(v.Agents), maxAPIs):] {
		tooMany("agent", extra.Endpoint)
	}
	v.Agents = v.Agents[:min(len(v.Agents), maxAPIs)]
	for _, api := range found.Document.APIs {
		switch {
		case api.Type == pap.TypeMCP && len(v.Servers) < maxAPIs:
			v.Servers = append(v.Servers, server{URL: api.URL})
		case api.Type == pap.TypeOpenAPI && len(v.Descriptions) < maxAPIs:
			v.Descriptions = append(v.Descriptions, api.URL)
		case api.Type == pap.TypeMCP || api.Type == pap.TypeOpenAPI:
			tooMany(api.Type+" API", api.URL)
		default:
			v.unsupported = append(v.unsupported, plain.Brief("the "+api.Type+" API at "+api.URL, 200))
		}
	}
	text, _ := json.Marshal(v.offer, json.Deterministic(true)) // it was decoded from JSON
	v.Outline = digest(string(text))
	return v
}

func (v *verification) addAPI(ctx context.Context, transport http.RoundTripper, at string) error {
	f, err := pap.Fetch(ctx, transport, at, 5, openapi.MaxDescription)
	if err != nil {
		return err
	}
	api, err := openapi.Parse(f.Body, f.URL)
	if err != nil {
		return err
	}
	v.unsupported = append(v.unsupported, api.Skipped...)
	api.Operations = slices.DeleteFunc(api.Operations, func(op *openapi.Operation) bool {
		_, err := pap.ParseURL(op.Server)
		if err != nil {
			v.unsupported = append(v.unsupported, plain.Brief(op.Method+" "+op.Path+": its server "+err.Error(), 300))
		}
		return err != nil
	})
	named := maps.Clone(api.Scopes)
	for _, op := range api.Operations {
		for _, scope := range op.Scopes {
			named[scope] = api.Scopes[scope]
		}
	}
	for scope, description := range named {
		if v.Scopes[scope] == "" { // poppy.json's description comes first (4.7)
			v.Scopes[scope] = description
		}
	}
	v.APIs = append(v.APIs, api)
	return nil
}
