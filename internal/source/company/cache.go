package company

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/satchel/satchel/internal/source/openapi"
	"github.com/satchel/satchel/internal/tool"
)

// A company's file in cache/ is the stored form of each API and then its offer
// as JSON, with a NUL between them, which neither can hold.
func cacheFile(name string) string { return "cache/companies/" + name }

// cacheFormat changes with the meaning of an offer's fields.
const cacheFormat = 2

// large is the Large of the company's source. It is also true when the tools
// would have to be fetched, so that a company which is down holds up no turn.
func (c *company) large() bool {
	info, err := c.Memory.Stat(cacheFile(c.name))
	return c.damage == nil && (err != nil || info.Size() > tool.LargeSource)
}

func (c *company) readCache() (*offer, error) {
	data, err := c.Memory.ReadFile(cacheFile(c.name))
	if err != nil {
		return nil, err
	}
	parts, o := bytes.Split(data, []byte{0}), new(offer)
	for _, part := range parts[:len(parts)-1] {
		api, err := openapi.Load(part)
		if err != nil {
			return nil, err
		}
		o.APIs = append(o.APIs, api)
	}
	if err := json.Unmarshal(parts[len(parts)-1], o); err != nil {
		return nil, err
	}
	if o.Format != cacheFormat {
		return nil, errors.New("it is in another format")
	}
	return o, nil
}

func (c *company) writeCache(o *offer) error {
	if !o.complete() {
		return c.Memory.Remove(cacheFile(c.name))
	}
	var data []byte
	for _, api := range o.APIs {
		stored, err := api.MarshalText()
		if err != nil {
			return err
		}
		data = append(append(data, stored...), 0)
	}
	rest, err := json.Marshal(o, json.Deterministic(true))
	if err != nil {
		return err
	}
	data = append(data, rest...)
	// Each process that calls the company gets here, and a write costs two syncs.
	if old, err := c.Memory.ReadFile(cacheFile(c.name)); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return c.Memory.WriteFile(cacheFile(c.name), data)
}
