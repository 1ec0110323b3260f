package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// These inputs are small, and stand for far more than their size. Each would meet a cap if all of that were made.

func TestLimitOfCheckingAValue(t *testing.T) {
	o, n := atLimit(t, "Steps to check a value against a schema that has references", nil)
	write := func(branches string) {
		o.workflow("w", "inputs: {$ref: '#/$defs/filter', $defs: {filter: {anyOf: ["+branches+"]}}}\nsteps: {a: {value: 1}}")
	}
	nested := func(levels int, last string) string {
		return strings.Repeat(`{"op":"op1","of":`, levels) + last + strings.Repeat("}", levels)
	}
	write(numbered(8, "{type: object, properties: {op: {const: op%d}, of: {$ref: '#/$defs/filter'}}}", ", "))
	o.ok("run", "w", "--input", nested(60, "{}"))
	o.refuses("does not fit", "run", "w", "--input", nested(60, "1"))

	// With no tags, each level takes twice the last.
	write(numbered(2, "{title: t%d, type: object, properties: {of: {$ref: '#/$defs/filter'}}}", ", "))
	o.ok("run", "w", "--input", nested(14, "{}"))
	o.refuses(`want "object"`, "run", "w", "--input", nested(14, "1"))
	for _, levels := range []int{15, 60} {
		o.refuses(fmt.Sprintf("over %d steps", n[0]+n[1]*(2*levels+1)), "run", "w", "--input", nested(levels, "1"))
	}
}

func TestLimitOfReferencesToAnchors(t *testing.T) {
	o, n := atLimit(t, "Steps to follow the references in a tool's or a workflow's schema", nil)
	doubling := "d40: {$anchor: d40, required: [a]}"
	for i := range 40 {
		doubling += fmt.Sprintf(", d%d: {$anchor: d%[1]d, anyOf: [{$ref: '#d%d'}, {$dynamicRef: '#d%[2]d'}]}", i, i+1)
	}
	o.workflow("w", "inputs: {$ref: '#d0', $defs: {"+doubling+"}}\nsteps: {a: {value: 1}}")
	o.refuses(fmt.Sprintf("over %d steps", n[0]), "run", "w")
}

func TestLimitOfASchemasPatterns(t *testing.T) {
	o, n := atLimit(t, "A schema's patterns, with each counted repeat written out", nil)
	write := func(thousands int) {
		o.workflow("w", "inputs: {properties: {"+numbered(thousands/10, "p%d: {pattern: '(abcdefghij){1,1000}'}", ", ")+"}}\nsteps: {a: {value: 1}}")
	}
	write(n[0] / 1000)
	o.ok("run", "w")
	for _, thousands := range []int{n[0]/1000 + 10, 50_000} {
		write(thousands)
		o.refuses("limit of 250000 characters", "run", "w")
	}
}

func TestLimitOfAFormulaHoldsWithinOneCall(t *testing.T) {
	o, _ := atLimit(t, "A formula", nil)
	run := func(value string) *process {
		o.workflow("w", "steps:\n  text: {value: "+sized(100_000, "*")+"}\n  list: {value: '${{ lists.range(40000) }}'}\n  a: {finish: "+
			strings.NewReplacer("TEXT", "steps.text.output", "LIST", "steps.list.output").Replace(value)+"}")
		return o.start("run", "w").ends()
	}
	run(`"${{ [size(TEXT.replace('x', 'yz')), size(TEXT.replace('x', TEXT, 1)), size(LIST + LIST), size([LIST, LIST].flatten()), [1, 1].distinct(), LIST.hasAny([1]),`+
		` ['a', 'b'].join('-') + '%d'.format([1]), TEXT.indexOf('y'), size(lists.range(100).map(i, TEXT + TEXT))].map(v, '%s'.format([v])).join(' ') }}"`).
		exits(0, "200000 199999 80000 80000 [1] true a-b1 -1 100")
	run(`"${{ [size(LIST.filter(i, i < 100 && i in LIST)), [2, 1].sortBy(i, i)[0], optional.of(2).optMap(i, i + 1).value(), {'a': 1}.all(k, k == 'a')].map(v, string(v)).join() }}"`).exits(0, "10013true")
	run(`"${{ [[]` + strings.Repeat(".map(x, {x: x})", 40) + `, optional.none()` + strings.Repeat(".optMap(x, {x: x})", 40) + `] }}"`).exits(0)
	run(`"${{ dyn(true) + dyn(1) }}"`).exits(1, "do not go together")
	run(`"${{ [LIST == LIST, LIST != LIST, dyn([1]) == [1.0], {'a': [1]} != {'a': [2]}, dyn([]) == null, [1] in [[2], [1]], dyn([1]) in {'a': 1}, LIST.all(i, LIST != []), TEXT.matches('^x+$')].map(v, string(v)).join(' ') }}"`).
		exits(0, "true false true true false true false true true")
	doubled := "[1]" + strings.Repeat(".map(v, [v, v])", 40)
	for _, formula := range []string{
		doubled + " == " + doubled, doubled + " != " + doubled, doubled + " in [" + doubled + "]", "LIST.all(i, [LIST] == [LIST])", "TEXT.matches(TEXT.replace('x', 'x?'))",
		"TEXT.replace('x', TEXT)", "LIST.map(i, TEXT).join()", "LIST.map(i, '').join(TEXT)", "'%s'.format([LIST.map(i, TEXT)])",
		"LIST.map(i, LIST).flatten()", "LIST.map(i, TEXT + TEXT)", "LIST.filter(i, i in LIST)",
		"lists.range(900000).distinct()", "lists.range(400000).hasAll(lists.range(400000))",
		"[TEXT]" + strings.Repeat(".map(v, v + v)", 30), "[[1]]" + strings.Repeat(".map(v, v + v)", 31) + "[0].reverse()",
	} {
		run(`"${{ dyn(`+formula+`) == 1 }}"`).exits(1, "limit of 1 million")
	}
	run(`[`+strings.Repeat(`"${{ TEXT }}.", `, 2000)+strings.Repeat(`"${{ LIST }}", `, 2000)+`]`).exits(1, "limit of 16 MiB")
}

func TestLimitOfNamesInYAML(t *testing.T) {
	o, n := atLimit(t, "In those files, the names that lead to one value", nil)
	agent := func(size int) string {
		return "limits:\n  agents:\n    " + sized(size-len("limits"+"agents"), "*") + ": {}\n"
	}
	o.write("preferences.yaml", agent(n[0]))
	o.ok("usage")
	values, long := "["+strings.Repeat("1,", 9000)+"]", sized(500_000, "*")
	for _, text := range []string{
		agent(n[0] + 1), long + ": " + values, "? " + long + "\n# a comment\n: " + values,
		strings.Repeat("{"+sized(n[0]-1, "*")+": ", 120) + values + strings.Repeat("}", 120),
	} {
		o.write("preferences.yaml", text)
		o.refuses("limit of 4096 bytes", "model", "list")
	}
}

func TestLimitOfATableHoldsForOneThatIsWide(t *testing.T) {
	d, _ := deskAtLimit(t, "`company.yaml`, `AGENTS.md`, a page or a skill; a table")
	const columns = 200_000
	header := "Order ID,Email,Item,Total,Status,Ordered,Delivered," + numbered(columns, "c%d", ",") + "\n"
	d.save("orders.csv", header+strings.Repeat("1,a@example.com\n", 20_000)+"2,b@example.com"+strings.Repeat(",1", columns)+"\n")
	contains(t, d.ok("--json", "desk", "try", d.dir, "orders", "--as", "a@example.com"), `"total": 20000`)
}

func TestLimitOfWhatAgentsShare(t *testing.T) {
	o, n := atLimit(t, "What several agents of a package share", nil)
	const size = 8 << 20
	native := func(agents int) string {
		files := exportFiles{"plugin.json": pluginManifest("a", "1.0.0", `{"format":1,"agents":[`+numbered(agents, `"a%d"`, ",")+`]}`), "types/notes": sized(size, "*")}
		for i := range agents {
			files[fmt.Sprintf("a%d/plugin.json", i)] = pluginManifest("a"+strconv.Itoa(i), "1.0.0", "{}")
		}
		return files.zipped()
	}
	letta := func(agents int) string {
		return `{"agents":[` + numbered(agents, `{"name":"a%d"}`, ",") + `],"files":[{"file_name":"f","content":"` + sized(size, "*") + `"}]}`
	}
	fit := n[0]/size - 1
	o.download(exportFiles{"fits.zip": native(fit), "over.zip": native(fit + 1), "fits.af": letta(fit), "over.af": letta(fit + 1), "far.af": letta(1000)})
	for _, name := range []string{"over.zip", "over.af", "far.af"} {
		o.refuses("more than 256 MiB", "agent", "inspect", name)
	}
	o.ok("agent", "inspect", "fits.zip")
	o.ok("agent", "inspect", "fits.af")
}

func TestLimitOfAPackageHoldsForLongLists(t *testing.T) {
	o, _ := atLimit(t, "An agent's package, unpacked; files in it; a path in it; a `soul.yaml`", nil)
	o.download(exportFiles{
		"names/plugin.json":  pluginManifest("a", "1.0.0", `{"format":1,"skills":{`+numbered(50_000, `"s%d":"one"`, ",")+`}}`),
		"names/one/SKILL.md": sized(8<<20, "---\ndescription: One\n---\n*"),
		"blocks.af": `{"agents":[{"name":"a","block_ids":[` + numbered(100_000, `"b%d"`, ",") + `]}],"blocks":[` +
			numbered(100_000, `{"id":"b%d","label":"persona","value":"`+sized(200, "*")+`"}`, ",") + `]}`,
	})
	o.ok("agent", "inspect", "./names")
	o.ok("agent", "inspect", "blocks.af")
}

func TestLimitOfWhatAnImportRepeats(t *testing.T) {
	o, n := atLimit(t, "The name of an imported message's model", nil)
	chat := func(key, title, model, messages string) string {
		return `[{"uuid":"` + key + `","name":"` + title + `","model":"` + model + `","chat_messages":[` + messages + `]}]`
	}
	long := sized(8<<20, "*")
	o.download(exportFiles{
		"fits.json": chat("a", "", sized(n[0], "*y"), `{"text":"Hi."}`), "over.json": chat("b", "", sized(n[0]+1, "*zy"), `{"text":"Hi."}`),
		"far.json": chat(long, long, long, numbered(20_000, `{"text":"Hi.","files":[{"file_name":"f%d"}]}`, ",")),
	})
	for _, name := range []string{"fits.json", "over.json"} {
		o.ok("import", "claude", name)
	}
	var saved string
	for _, name := range must(filepath.Glob(filepath.Join(o.memory, "conversations", "*.jsonl"))) {
		saved += string(must(os.ReadFile(name)))
	}
	contains(t, saved, `"`+sized(n[0], "*y")+`"`)
	contains(t, saved, `"`+sized(n[0], "*z")+`"`)
	o.ok("import", "claude", "far.json")
}

func TestLimitOfADocumentHoldsForKeysThatNeverEnd(t *testing.T) {
	o, _ := atLimit(t, "One document that agents read or change; its path", nil)
	o.download(exportFiles{"claw/SOUL.md": "Hello.", "claw/note.md": strings.Repeat("-----BEGIN PRIVATE KEY----- sk-"+sized(24, "*")+" ", 40_000)})
	o.ok("import", "openclaw", "claw")
	note := string(must(os.ReadFile(filepath.Join(o.memory, "files/imports/openclaw/claw/notes/note.md"))))
	equal(t, "keys removed", strings.Count(note, "[secret removed]"), 40_000)
}

func TestLimitOfIndentation(t *testing.T) {
	o, n := atLimit(t, "The indentation of JSON that is printed, or shown on a card", nil)
	deep := func(levels, items int) string {
		return strings.Repeat("[", levels) + strings.Repeat("1,", items-1) + "1" + strings.Repeat("]", levels)
	}
	const levels = 100
	fit := n[0] / (2*levels - 2*n[1])
	for items, lines := range map[int]int{fit - 200: fit - 200 + 2*levels, fit: 1} {
		o.workflow("w", "steps: {a: {finish: "+deep(levels, items)+"}}")
		equal(t, "lines", strings.Count(strings.TrimSpace(o.ok("run", "w")), "\n")+1, lines)
	}

	s := o.addShop()
	talkID := talkIn(o.ok("tool", "call", "shop_converse", `{"text":"I need a person."}`))
	theirs, _ := newest(t, s.Company)
	m := fromAlex("Look at this.")
	m.Data = []byte(`{"a":` + deep(5000, 100_000) + "}")
	equal(t, "saying", s.Company.Say(t.Context(), theirs.ID, m), nil)
	contains(t, o.ok("company", "conversation", "show", talkID), "Look at this.", "1,1,1")
	contains(t, o.ok("--json", "company", "conversation", "show", talkID), deep(5000, 100_000))
}

func TestLimitOfFrontMatterHoldsForOneNameManyTimes(t *testing.T) {
	o, n := atLimit(t, "A skill's front matter; its files named by `skill_load`", nil)
	o.ok("type", "assign", "assistant", "member")
	o.write("slots/tasks/1.md", "---\n{"+strings.Repeat("a,", n[0]/2-10)+"}\n---\nMend it.\n")
	contains(t, o.ok("tool", "call", "slot_task_list", "{}"), "is not valid YAML")
}

func TestLimitOfAnRRuleHoldsForOneTimeGivenOften(t *testing.T) {
	o, _ := atLimit(t, "Positions in an RRULE's `BYSETPOS`", nil)
	often := strings.Repeat("1,", 2000) + "1"
	o.ok("schedule", "add", "often", "--remind", "Stretch.", "--tz", "UTC", "--rrule", "FREQ=DAILY;BYSETPOS=1;BYHOUR="+often+";BYMINUTE="+often+";BYSECOND="+often)
	contains(t, o.ok("--json", "schedule", "next", "often"), "T01:01:01")
}

func TestLimitOfNamesInACall(t *testing.T) {
	o, n := atLimit(t, "The names in one parameter or form of a call, each counted for every value below it", nil)
	o.write("../api.yaml", `openapi: 3.1.0
paths: {/a: {get: {parameters: [{name: f, in: query}]}, post: {requestBody: {content: {application/x-www-form-urlencoded: {schema: {}}}}}}}`)
	site := newWebsite(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, must(io.Copy(io.Discard, r.Body))) })
	o.ok("tool", "add", "api", "--openapi", "api.yaml", "--url", site.url)
	o.ok("grant", "assistant", "external:api", "--level", "full")
	const name = 64 << 10
	value := func(items int) string { return `{"` + sized(name, "*") + `":[` + strings.Repeat("1,", items-1) + "1]}" }
	fit := n[0] / name
	contains(t, o.ok("tool", "call", "api_post_a", `{"json":`+value(fit)+"}"), fmt.Sprint(fit*(name+len("=1&"))-1))
	o.start("tool", "call", "api_post_a", `{"json":`+value(fit+1)+"}").ends().exits(1, "limit of 16 MiB")
	o.start("tool", "call", "api_get_a", `{"f":`+value(30_000)+"}").ends().exits(1, "limit of 16 MiB")
}
