package company

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/tool"
)

// maxPath bounds the path of a term that is taken apart, since the change of each part repeats it.
const maxPath = 256

// changes returns how one value differs from another, below a JSON Pointer. A nil one is absent.
func changes(path string, before, after jsontext.Value) (all []tool.Change) {
	if before != nil && after != nil && tool.SameJSON(before, after) {
		return nil
	}
	var was, is map[string]jsontext.Value
	var wasList, isList []jsontext.Value
	switch kind := before.Kind(); {
	case kind != after.Kind(), len(path) > maxPath, max(len(before), len(after)) > tool.MaxShown:
	case kind == '{' && json.Unmarshal(before, &was) == nil && json.Unmarshal(after, &is) == nil:
		names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			all = append(all, changes(path+"/"+strings.NewReplacer("~", "~0", "/", "~1").Replace(name), was[name], is[name])...)
		}
		return all
	case kind == '[' && json.Unmarshal(before, &wasList) == nil && json.Unmarshal(after, &isList) == nil && len(wasList) == len(isList):
		for i := range wasList {
			all = append(all, changes(path+"/"+strconv.Itoa(i), wasList[i], isList[i])...)
		}
		return all
	}
	return []tool.Change{{Path: path, Before: before, After: after}}
}
