package expression

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Decode reads JSON for a formula. A whole number becomes an int, so that it
// can be added to one, and so that a long identifier keeps its last digits.
func Decode(raw []byte) (value any, err error) {
	err = json.Unmarshal(raw, &value, json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, into *any) error {
		if d.PeekKind() != '0' {
			return errors.ErrUnsupported
		}
		text, err := d.ReadValue()
		if err != nil {
			return err
		}
		if *into, err = strconv.ParseInt(string(text), 10, 64); err != nil {
			*into, err = strconv.ParseFloat(string(text), 64)
		}
		return err
	})))
	return value, err
}

// maxValues is the most that fit in a value of 16 MiB. A formula can name one list many times over at no cost to itself.
const maxValues = 8 << 20

func native(v ref.Val, room *int) (_ any, err error) {
	if *room--; *room < 0 {
		return nil, errors.New("a value is over the limit of 16 MiB")
	}
	switch v := v.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.Uint, types.Double, types.String:
		return v.Value(), nil
	case types.Timestamp:
		return v.Format(time.RFC3339Nano), nil
	case types.Duration:
		return v.String(), nil
	case *types.Optional:
		if !v.HasValue() {
			return nil, nil
		}
		return native(v.GetValue(), room)
	case traits.Lister:
		list := []any{}
		for items := v.Iterator(); err == nil && items.HasNext() == types.True; {
			var item any
			item, err = native(items.Next(), room)
			list = append(list, item)
		}
		return list, err
	case traits.Mapper:
		object := map[string]any{}
		for keys := v.Iterator(); err == nil && keys.HasNext() == types.True; {
			key := keys.Next()
			object[fmt.Sprint(key.Value())], err = native(v.Get(key), room)
		}
		return object, err
	}
	return nil, fmt.Errorf("it gives a value of type %s, which JSON cannot hold", v.Type().TypeName())
}
