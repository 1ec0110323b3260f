package desk

import (
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/desk/toolbox"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
)

const (
	descriptionPath = "/openapi.json"
	apiPath         = "/api"
	maxBody         = 64 << 10
)

// mountAPI serves each tool at /api/NAME: by GET if it reads, and by POST if it is an operation.
func (d *desk) mountAPI(mux *http.ServeMux) error {
	if !d.Offers(definition.OpenAPI) || len(d.served()) == 0 {
		return nil
	}
	description, err := json.Marshal(d.describe(), json.Deterministic(true))
	mux.HandleFunc("GET "+descriptionPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=300")
		company.WriteJSON(w, http.StatusOK, jsontext.Value(description))
	})
	for _, name := range d.served() {
		method, schema := http.MethodPost, d.toolbox.SchemaOf(name)
		if d.toolbox.Tools[name].Effect == tool.Read {
			method = http.MethodGet
		}
		mux.Handle(method+" "+apiPath+"/"+name, d.company.Protect(func(w http.ResponseWriter, r *http.Request, caller company.Caller) {
			var args jsontext.Value
			var err error
			if method == http.MethodGet {
				args, err = fromQuery(r.URL.RawQuery, schema)
			} else {
				args, err = fromBody(w, r)
			}
			if err != nil {
				company.WriteError(w, err)
				return
			}
			d.company.ServeTool(w, r, caller, name, args)
		}, d.scopesOf(name)...))
	}
	return err
}

func invalid(status int, why string) error {
	return &pap.Error{Status: status, Code: pap.InvalidRequest, Description: why}
}

func fromQuery(query string, schema toolbox.Schema) (jsontext.Value, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, invalid(http.StatusBadRequest, "the query cannot be read")
	}
	return schema.Arguments(values)
}

func fromBody(w http.ResponseWriter, r *http.Request) (jsontext.Value, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	switch {
	case len(body) == maxBody && err != nil:
		return nil, invalid(http.StatusRequestEntityTooLarge, "the body is over the limit of 64 KiB")
	case err == nil && len(body) == 0:
		return jsontext.Value("{}"), nil
	case err != nil || !jsontext.Value(body).IsValid() || tool.CheckNesting(body) != nil:
		return nil, invalid(http.StatusBadRequest, "the body must be one JSON object")
	}
	return body, nil
}

// The parts of an OpenAPI 3.1 description that tools need.
type (
	apiDescription struct {
		OpenAPI    string                             `json:"openapi"`
		Info       map[string]string                  `json:"info"`
		Servers    []map[string]string                `json:"servers"`
		Paths      map[string]map[string]apiOperation `json:"paths"`
		Components map[string]map[string]apiScheme    `json:"components,omitempty"`
	}
	apiOperation struct {
		ID          string                       `json:"operationId"`
		Description string                       `json:"description"`
		Security    []map[string][]string        `json:"security,omitempty"`
		Parameters  []apiParameter               `json:"parameters,omitempty"`
		Body        *apiBody                     `json:"requestBody,omitzero"`
		Responses   map[string]map[string]string `json:"responses"`
	}
	apiParameter struct {
		Name     string         `json:"name"`
		In       string         `json:"in"`
		Required bool           `json:"required"`
		Schema   toolbox.Schema `json:"schema"`
	}
	apiBody struct {
		Required bool                                 `json:"required"`
		Content  map[string]map[string]toolbox.Schema `json:"content"`
	}
	apiScheme struct {
		Type  string             `json:"type"`
		Flows map[string]apiFlow `json:"flows"`
	}
	apiFlow struct {
		AuthorizationURL string            `json:"authorizationUrl"`
		TokenURL         string            `json:"tokenUrl"`
		Scopes           map[string]string `json:"scopes"`
	}
)

func (d *desk) describe() apiDescription {
	api := apiDescription{
		OpenAPI: "3.1.0", Info: map[string]string{"title": d.Name, "description": d.about(), "version": "1"},
		Servers: []map[string]string{{"url": d.origin + apiPath}}, Paths: map[string]map[string]apiOperation{},
	}
	for _, name := range d.served() {
		api.Paths["/"+name] = d.describeTool(name)
	}
	if len(d.Scopes) > 0 {
		flow := apiFlow{AuthorizationURL: d.origin + "/oauth/authorize", TokenURL: d.origin + "/oauth/token", Scopes: map[string]string{}}
		for name, scope := range d.Scopes {
			flow.Scopes[name] = scope.Description
		}
		api.Components = map[string]map[string]apiScheme{"securitySchemes": {"account": {Type: "oauth2", Flows: map[string]apiFlow{"authorizationCode": flow}}}}
	}
	return api
}

func (d *desk) describeTool(name string) map[string]apiOperation {
	t, schema := d.toolbox.Tools[name], d.toolbox.SchemaOf(name)
	op := apiOperation{ID: name, Description: t.Description, Responses: map[string]map[string]string{
		"200": {"description": "The result"},
		"422": {"description": codeRefused + ": it cannot be done, and error_description says why"},
	}}
	if scopes := d.scopesOf(name); len(scopes) > 0 {
		op.Security = []map[string][]string{{"account": scopes}}
	}
	if t.Effect != tool.Read {
		op.Body = &apiBody{Required: len(schema.Required) > 0, Content: map[string]map[string]toolbox.Schema{"application/json": {"schema": schema}}}
		op.Responses["403"] = map[string]string{"description": pap.ApprovalRequired + ": the terms, for the customer to approve"}
		return map[string]apiOperation{"post": op}
	}
	for _, parameter := range definition.Names(schema.Properties) {
		op.Parameters = append(op.Parameters, apiParameter{Name: parameter, In: "query", Required: slices.Contains(schema.Required, parameter), Schema: schema.Properties[parameter]})
	}
	return map[string]apiOperation{"get": op}
}
