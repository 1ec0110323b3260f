package main

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/gateway"
)

// product is all that the executable says it can do.
type product struct {
	// groups are commands that hold others.
	commands, groups     []string
	routes, pages, tools []string
}

// learn asks for the help of each command, and a server for its description, its web app and its own tools.
func (t *trial) learn() error {
	if t.outside.product != nil {
		t.product = *t.outside.product
		return nil
	}
	t.outside.product = &t.product
	if err := t.learnCommands(""); err != nil {
		return err
	}
	t.way = relayed
	stop, err := t.serve()
	if err != nil {
		return err
	}
	defer stop()
	var description struct {
		Paths map[string]map[string]any `yaml:"paths"`
	}
	var tools gateway.List[action.Definition]
	_, described, err1 := t.request(http.MethodGet, "/openapi.yaml", "")
	_, listed, err2 := t.request(http.MethodGet, "/tools", "")
	_, app, err3 := t.request(http.MethodGet, "/app/main.js", "")
	err = errors.Join(err1, err2, err3, yaml.Unmarshal(described, &description), json.Unmarshal(listed, &tools))
	for _, path := range slices.Sorted(maps.Keys(description.Paths)) {
		for method := range description.Paths[path] {
			if method != "parameters" {
				t.routes = append(t.routes, strings.ToUpper(method)+" "+path)
			}
		}
	}
	for _, d := range tools.Items {
		if d.Source.Kind == "builtin" {
			t.tools = append(t.tools, d.Name)
		}
	}
	for _, page := range regexp.MustCompile(`(\w+): \w+Page\b`).FindAllSubmatch(app, -1) {
		t.pages = append(t.pages, string(page[1]))
	}
	if err == nil && min(len(t.commands), len(t.routes), len(t.pages), len(t.tools)) == 0 {
		err = errors.New("the list of commands, routes, pages or tools could not be read")
	}
	return err
}

func (t *trial) learnCommands(command string) error {
	help, err := t.command(append(strings.Fields(command), "--help")).Output()
	_, list, isGroup := strings.Cut(string(help), "Available Commands:\n")
	if !isGroup {
		t.commands = append(t.commands, command)
		return err
	}
	t.groups = append(t.groups, command)
	list, _, _ = strings.Cut(list, "\n\n")
	for line := range strings.Lines(list) {
		err = errors.Join(err, t.learnCommands(strings.TrimSpace(command+" "+strings.Fields(line)[0])))
	}
	return err
}

// commandOf returns the command that arguments start with.
func (p *product) commandOf(args []string) string {
	for ; ; args = args[:len(args)-1] {
		if name := strings.Join(args, " "); slices.Contains(p.commands, name) || slices.Contains(p.groups, name) {
			return name
		}
	}
}

// covers returns an error for each thing that was neither timed in those ways nor excused, and for each excuse that is not needed.
func (t *trial) covers(excuses []string, ways ...way) (err error) {
	timed, needed := map[rowKey]bool{}, map[string]bool{}
	for key, r := range t.rows {
		timed[rowKey{kind: key.kind, name: key.name}] = true
		if key.kind == string(alone) && r.step.is("alone") {
			timed[rowKey{kind: string(served), name: key.name}] = true
		} else if key.kind == string(served) && r.step.is("served") {
			timed[rowKey{kind: string(alone), name: key.name}] = true
		}
	}
	wanted := map[string][]string{"route": t.routes, "page": t.pages, "MCP": append([]string{"initialize", "ping", "tools/list"}, t.tools...)}
	for _, w := range ways {
		if w != relayed {
			wanted[string(w)] = t.commands
		}
	}
	for kind, names := range wanted {
		for _, name := range names {
			i := slices.IndexFunc(excuses, func(excuse string) bool { return strings.HasPrefix(name+" ", excuse+" ") })
			switch {
			case timed[rowKey{kind: kind, name: name}]:
			case i < 0:
				err = errors.Join(err, fmt.Errorf("%s (%s) is not timed; add a step or an excuse in bench/decade/", name, kind))
			default:
				needed[excuses[i]] = true
			}
		}
	}
	for _, excuse := range excuses {
		if !needed[excuse] {
			err = errors.Join(err, fmt.Errorf("%s needs no excuse", excuse))
		}
	}
	return err
}
