package openapi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

const (
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
)

// essence returns a media type without its parameters, or "" if it is none.
func essence(mediaType string) string {
	bare, _, _ := mime.ParseMediaType(plain.Start(mediaType, 256))
	return bare
}

func isJSON(mediaType string) bool {
	bare := essence(mediaType)
	return strings.HasSuffix(bare, "/json") || strings.HasSuffix(bare, "+json") || bare == "*/*" || bare == "application/*"
}

// pickType returns the best of the types that a tool can send, or "".
func pickType(types []string) string {
	for _, suits := range []func(string) bool{
		func(t string) bool { return t == "application/json" },
		isJSON,
		func(t string) bool { return t == formType },
		func(t string) bool { return t == multipartType },
		func(t string) bool {
			return !strings.Contains(t, "*") && (strings.HasPrefix(t, "text/") || strings.HasSuffix(t, "xml") || strings.HasSuffix(t, "yaml"))
		},
	} {
		if i := slices.IndexFunc(types, func(t string) bool { return suits(essence(t)) }); i >= 0 {
			return types[i]
		}
	}
	return ""
}

// body returns the argument that holds the request's body, or nil.
func (d *document) body(op *Operation, l *layout, declared any) (*parameter, error) {
	if declared == nil {
		return nil, nil
	}
	raw, err := d.resolve(declared)
	if err != nil {
		return nil, err
	}
	content, p := get[object](raw, "content"), &parameter{Name: bodyArgument, required: flag(raw, "required")}
	if op.Effect() == tool.Read && p.required {
		return nil, errors.New("it needs a body, which a " + op.Method + " does not have")
	}
	if err := d.spend(len(content)); err != nil || op.Effect() == tool.Read || len(content) == 0 {
		return nil, err
	}
	types := slices.Sorted(maps.Keys(content))
	picked := pickType(types)
	if picked == "" { // even an optional one: an upload without its file could empty what is there
		return nil, fmt.Errorf("its body is %s, and tools send JSON, a form or text", plain.Brief(types[0], 80))
	}
	media := get[object](content, picked)
	if l.ContentType = essence(picked); strings.Contains(l.ContentType, "*") {
		l.ContentType = "application/json"
	}
	form := l.ContentType == formType || l.ContentType == multipartType
	if !form && !isJSON(l.ContentType) {
		p.schema = object{"type": "string", "description": "The body, as " + l.ContentType}
		return p, nil
	}
	if p.schema, err = d.schema(media["schema"], nil); err != nil || !form {
		return p, err
	}
	schema, _ := p.schema.(object)
	return p, d.fields(l, get[object](schema, "properties"), get[object](media, "encoding"))
}

func (d *document) fields(l *layout, properties, encodings object) error {
	if err := d.literal(encodings, 0); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		property := get[object](properties, name)
		if l.ContentType == multipartType && (property["format"] == "binary" || get[object](property, "items")["format"] == "binary") {
			l.Fields = append(l.Fields, parameter{Name: name, Style: "file"})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(encodings)) {
		encoding := get[object](encodings, name)
		switch {
		case l.ContentType == formType && (encoding["style"] != nil || encoding["explode"] != nil):
			p, err := styled(name, "form", encoding)
			if err != nil {
				return err
			}
			l.Fields = append(l.Fields, p)
		case essence(get[string](encoding, "contentType")) == "application/json":
			l.Fields = append(l.Fields, parameter{Name: name, Style: "json"})
		}
	}
	return nil
}

// encode returns a request's body and its type.
func (l *layout) encode(value jsontext.Value) (body []byte, contentType string, err error) {
	switch {
	case value == nil || isJSON(l.ContentType):
		return value, l.ContentType, nil
	case l.ContentType != formType && l.ContentType != multipartType:
		return []byte(tool.Text(value)), l.ContentType + "; charset=utf-8", nil
	case value.Kind() != '{':
		return nil, "", errors.New("json must be an object, since it is sent as a form")
	}
	if err := cmp.Or(checkNames(membersOf(value), nil), checkRepeats("", value)); err != nil {
		return nil, "", err
	}
	if l.ContentType == multipartType {
		return l.multipart(value)
	}
	var pairs []string
	for _, m := range membersOf(value) {
		pairs = append(pairs, l.field(m).pairs(m.value)...)
	}
	return []byte(strings.Join(pairs, "&")), formType, nil
}

// field says how a form's member is written. By default an object is JSON, and a list repeats its name.
func (l *layout) field(m member) parameter {
	if i := slices.IndexFunc(l.Fields, func(p parameter) bool { return p.Name == m.name }); i >= 0 {
		return l.Fields[i]
	}
	if m.value.Kind() == '{' {
		return parameter{Name: m.name, Style: "json"}
	}
	return parameter{Name: m.name, Explode: true}
}

func (l *layout) multipart(value jsontext.Value) ([]byte, string, error) {
	var body bytes.Buffer
	w := multipart.NewWriter(&body)
	// A request that is sent again must have the same bytes, and no text can hold its own hash.
	err := w.SetBoundary(fmt.Sprintf("%x", sha256.Sum256(value)))
	for _, m := range membersOf(value) {
		p, texts := l.field(m), flatten(m.value)
		if p.Style == "json" {
			texts = []string{string(m.value)}
		}
		for _, text := range texts {
			create := w.CreateFormField
			if p.Style == "file" {
				create = func(name string) (io.Writer, error) { return w.CreateFormFile(name, name) }
			}
			part, failed := create(m.name)
			if failed == nil {
				_, failed = io.WriteString(part, text)
			}
			err = cmp.Or(err, failed)
		}
	}
	err = cmp.Or(err, w.Close())
	return body.Bytes(), w.FormDataContentType(), err
}
