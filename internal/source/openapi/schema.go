package openapi

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/tool"
)

const (
	// References let a small description stand for a vast schema. These bound
	// the work for one operation, and for all.
	maxNodes      = 20_000
	maxTotalNodes = 2_000_000
	bytesPerNode  = 64
	maxDepth      = 40
	maxSchema     = 128 << 10
	maxNote       = 200
)

var errTooLarge = errors.New("its schema is over the limit of 128 KiB or 40 levels, or has too many parts")

func (d *document) spend(n int) error {
	if d.budget, d.total = d.budget-n, d.total-n; d.budget < 0 || d.total < 0 {
		return errTooLarge
	}
	return nil
}

// schema returns a JSON Schema that stands alone, with only the keywords that
// check a value or help a model. What cannot be checked here is left to the
// other side, so the copy never refuses what the original allows. trail holds
// one entry for each level above, which is the reference that led there if one did.
func (d *document) schema(value any, trail []string) (any, error) {
	in, _ := value.(object)
	if err := d.spend(1 + len(in)); err != nil || len(trail) > maxDepth {
		return nil, errTooLarge
	}
	if allowed, isBool := value.(bool); isBool {
		return allowed, nil
	}
	out, ref := object{}, get[string](in, "$ref")
	// In order, so that a description always meets the same limit or error.
	for _, keyword := range slices.Sorted(maps.Keys(in)) {
		if ref != "" && d.old && keyword != "description" {
			continue
		}
		kept, err := d.keyword(keyword, in[keyword], append(trail, ""))
		if err != nil {
			return nil, err
		}
		if kept != nil {
			out[keyword] = kept
		}
	}
	if ref != "" {
		target, err := d.referred(ref, trail)
		if err != nil {
			return nil, err
		}
		out = combine(target, out)
	}
	return d.modernize(in, out), nil
}

func (d *document) referred(ref string, trail []string) (any, error) {
	followed := 0
	for _, earlier := range trail {
		followed += min(len(earlier), 1)
	}
	if recurs := slices.Contains(trail, ref); recurs || followed >= d.reach {
		d.recursive = d.recursive || recurs
		d.loosened++
		return object{}, nil
	}
	target, err := d.lookup(ref)
	if err != nil {
		return nil, err
	}
	return d.schema(target, append(trail, ref))
}

// combine returns a schema that holds a value to a reference's target, and to what stood beside the reference.
func combine(target any, beside object) object {
	out, merges := target.(object)
	for keyword := range beside {
		merges = merges && (keyword == "description" || keyword == "default")
	}
	if merges {
		maps.Copy(out, beside)
		return out
	}
	beside["allOf"] = append(get[[]any](beside, "allOf"), target)
	return beside
}

// keyword returns a keyword's value for the copy, or nil to leave it out.
func (d *document) keyword(name string, value any, trail []string) (any, error) {
	switch name {
	case "items", "additionalProperties", "propertyNames", "contains", "then", "else":
		return d.schema(value, trail)
	case "not", "if": // here a looser schema would refuse more
		before := d.loosened
		if s, err := d.schema(value, trail); err != nil || d.loosened == before {
			return s, err
		}
	case "allOf", "anyOf", "oneOf", "prefixItems":
		list, _ := value.([]any)
		var out []any
		for _, member := range list {
			s, err := d.schema(member, trail)
			if err != nil {
				return nil, err
			}
			out = append(out, s)
		}
		if out != nil {
			return out, nil
		}
	case "properties", "patternProperties", "dependentSchemas":
		return d.members(name, value, trail)
	case "description":
		return plain.Brief(scalar(value), maxNote), nil
	case "pattern":
		if ok, err := d.compiles(scalar(value)); ok || err != nil {
			return scalar(value), err
		}
	case "required", "enum":
		if list, _ := value.([]any); len(list) > 0 {
			return list, d.literal(value, 0)
		}
	case "type", "const", "default", "format", "dependentRequired":
		return value, d.literal(value, 0)
	case "uniqueItems":
		return value == true, nil
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		// In binary floating point, 0.07 is no multiple of 0.01.
		if n, ok := number(value); ok && (name != "multipleOf" || n >= 1 && n == math.Trunc(n)) {
			return n, nil
		}
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		if n, ok := number(value); ok && n >= 0 && n <= math.MaxInt32 {
			return int(n), nil
		}
	case "title", "example", "examples", "$ref":
		return nil, nil
	}
	d.loosened++
	return nil, nil
}

func (d *document) members(keyword string, value any, trail []string) (any, error) {
	members, _ := value.(object)
	if err := d.spend(len(members)); err != nil {
		return nil, err
	}
	out := object{}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		err := d.spend(len(key) / bytesPerNode)
		if err == nil {
			out[key], err = d.schema(members[key], trail)
		}
		if err != nil {
			return nil, err
		}
		if keyword != "patternProperties" {
			continue
		}
		if ok, err := d.compiles(key); !ok {
			d.loosened++
			return object{"": true}, err // so that additionalProperties does not refuse what it matched
		}
	}
	return out, nil
}

// compiles reports whether Go has the syntax of a pattern.
func (d *document) compiles(pattern string) (bool, error) {
	// Each counted repeat, such as {1,1000}, is written out when it is compiled.
	if err := d.spend(len(pattern) + 100*strings.Count(pattern, "{")); err != nil {
		return false, err
	}
	return tool.ValidPattern(pattern), nil
}

func number(value any) (float64, bool) {
	n, err := strconv.ParseFloat(plain.Start(scalar(value), 400), 64)
	return n, err == nil && !math.IsInf(n, 0) && !math.IsNaN(n)
}

// literal charges for a value that is copied as it is.
func (d *document) literal(value any, depth int) error {
	if err := d.spend(1 + len(scalar(value))/bytesPerNode); err != nil || depth > maxDepth {
		return errTooLarge
	}
	list, _ := value.([]any)
	for _, item := range list {
		if err := d.literal(item, depth+1); err != nil {
			return err
		}
	}
	members, _ := value.(object)
	for name, member := range members {
		if d.spend(len(name)/bytesPerNode) != nil || d.literal(member, depth+1) != nil {
			return errTooLarge
		}
	}
	return nil
}
