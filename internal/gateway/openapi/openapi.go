// Package openapi is the Gateway's OpenAPI description. It is written as one
// file for each area, which adds paths and components to base.yaml.
package openapi

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"

	"github.com/goccy/go-yaml"
)

//go:embed *.yaml
var files embed.FS

// Description returns the files as one YAML document.
func Description() ([]byte, error) {
	areas, _ := fs.Glob(files, "*.yaml") // the pattern is valid
	areas = slices.DeleteFunc(areas, func(name string) bool { return name == "base.yaml" })
	var whole yaml.MapSlice
	for _, name := range append([]string{"base.yaml"}, areas...) {
		text, _ := files.ReadFile(name) // it was just listed
		var area yaml.MapSlice
		err := yaml.UnmarshalWithOptions(text, &area, yaml.UseOrderedMap())
		if err == nil {
			whole, err = merge(whole, area)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return yaml.MarshalWithOptions(whole, yaml.UseLiteralStyleIfMultiline(true))
}

// merge adds one mapping to another. Two files may not give the same value.
func merge(into, from yaml.MapSlice) (_ yaml.MapSlice, err error) {
	for _, item := range from {
		i := slices.IndexFunc(into, func(known yaml.MapItem) bool { return known.Key == item.Key })
		if i < 0 {
			into = append(into, item)
			continue
		}
		known, isMap := into[i].Value.(yaml.MapSlice)
		added, alsoMap := item.Value.(yaml.MapSlice)
		if !isMap || !alsoMap {
			return nil, fmt.Errorf("%v is given twice", item.Key)
		}
		if into[i].Value, err = merge(known, added); err != nil {
			return nil, fmt.Errorf("%v: %w", item.Key, err)
		}
	}
	return into, nil
}
