package toolbox

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/desk/definition"
	"github.com/satchel/satchel/internal/desk/store"
	"github.com/satchel/satchel/internal/tool"
)

const maxTable = 64 << 20

// table is a CSV file, split by customer when it is read, so that no call looks at another's rows.
type table struct {
	// columns is where each is in a row, by columnName.
	columns map[string]int
	shown   []string
	// rows is by account. A public table has all of them under "".
	rows map[string][][]string
}

type tablePart struct {
	Rows  []map[string]string `json:"rows"`
	Total int                 `json:"total"`
	Next  int                 `json:"next_offset,omitzero"`
}

func (b *Toolbox) table(at definition.At, t *tool.Tool, declared *definition.Tool) error {
	d := b.config.Definition
	var fromLookups []string
	for _, o := range d.Operations {
		if o.Lookup == t.Name {
			fromLookups = slices.Concat(fromLookups, o.Terms, definition.Names(o.When))
		}
	}
	source := &file[*table]{definition: d, name: declared.Table, read: func() (*table, error) {
		text, err := d.Text(declared.Table, maxTable)
		if err != nil {
			return nil, err
		}
		return newTable(text, declared, fromLookups)
	}}
	if _, err := source.get(); err != nil {
		return d.Errorf(at.In("table"), "%v", err)
	}
	t.Effect, t.Run = tool.Read, tool.Typed(func(_ context.Context, call tool.Call, args object) (tool.Result, error) {
		all, err := source.get()
		if err != nil {
			return tool.Result{}, err
		}
		var account string
		if !declared.Public {
			account = store.Name(call.ActorID)
		}
		return tool.Of(all.find(account, args, roomFor(call)))
	})
	return nil
}

func newTable(text string, declared *definition.Tool, fromLookups []string) (*table, error) {
	named := slices.Concat(declared.Columns, fromLookups, definition.Names(declared.Parameters))
	if !declared.Public {
		named = append(named, declared.Account)
	}
	for _, name := range named {
		if columnName(name) == "" {
			return nil, fmt.Errorf("%q cannot name a column, since it has no letter or digit; rename the column here and in %s", name, declared.Table)
		}
	}
	// What a caller may filter by or take terms from must be shown, or it could be learnt by guessing.
	used := columnNames(slices.Concat(definition.Names(declared.Parameters), fromLookups))
	t, account := &table{shown: columnNames(declared.Columns), rows: map[string][][]string{}}, columnName(declared.Account)
	wanted := slices.Concat(used, t.shown)
	if account != "" {
		wanted = append(wanted, account)
	}
	var rows [][]string
	var err error
	if t.columns, rows, err = readCSV(declared.Table, text, wanted); err != nil {
		return nil, err
	}
	if t.shown == nil {
		t.shown = slices.DeleteFunc(definition.Names(t.columns), func(name string) bool { return name == account })
	}
	for _, name := range used {
		if !slices.Contains(t.shown, name) {
			return nil, fmt.Errorf("%s is a parameter or a term, so it must be one of the columns that are shown", name)
		}
	}
	for _, row := range rows {
		if account == "" {
			t.rows[""] = append(t.rows[""], row)
		} else if owner := store.Name(cell(row, t.columns[account])); owner != "" { // a row with none is nobody's
			t.rows[owner] = append(t.rows[owner], row)
		}
	}
	return t, nil
}

// find returns about room bytes of an account's rows that match the arguments.
func (t *table) find(account string, args object, room int) (part tablePart) {
	asked, _ := strconv.ParseFloat(string(args[definition.Paging]), 64) // the schema has checked it
	offset, filters := int(asked), map[int]string{}
	for name, value := range args {
		if text := strings.TrimSpace(tool.Text(value)); name != definition.Paging && text != "" {
			filters[t.columns[columnName(name)]] = text
		}
	}
	for _, row := range t.rows[account] {
		if !matches(row, filters) {
			continue
		}
		if part.Total++; part.Total <= offset || room <= 0 {
			continue
		}
		shown := make(map[string]string, len(t.shown))
		for _, name := range t.shown {
			shown[name] = cell(row, t.columns[name])
			room -= len(name) + len(shown[name]) + len(`"":"",`)
		}
		part.Rows = append(part.Rows, shown)
	}
	if end := offset + len(part.Rows); end < part.Total {
		part.Next = end
	}
	return part
}

func matches(row []string, filters map[int]string) bool {
	for column, want := range filters {
		if !strings.EqualFold(cell(row, column), want) {
			return false
		}
	}
	return true
}
