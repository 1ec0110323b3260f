package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/gateway"
)

func referenceServer(t *testing.T, name string) string {
	return filepath.Join(npmPackage(t, "@modelcontextprotocol/"+name), "dist", "index.js")
}

func TestServerEverythingWorksThroughToolCall(t *testing.T) {
	t.Parallel()
	script := referenceServer(t, "server-everything")
	o := newOwner(t, nil)
	o.env = append(o.env, "GIVEN_TOKEN=given-81f0c2d94e", "OTHER=other-5a7e3b1c60")
	contains(t, o.ok("tool", "add", "all", "--secret-env", "GIVEN_TOKEN", "--env", "COLOUR=teal", "--", "node", script), "all_get-sum", "all_read_resource")
	o.serve()

	for call, want := range map[string]string{
		`all_echo {"message":"héllo"}`:                               "Echo: héllo",
		`all_get-sum {"a":2,"b":40}`:                                 "42",
		`all_get-structured-content {"location":"Chicago"}`:          "humidity",
		`all_get-tiny-image {}`:                                      "an image (image/png",
		`all_get-resource-links {"count":1}`:                         "[resource demo://",
		`all_list_resources {}`:                                      "uri_template",
		`all_read_resource {"uri":"demo://resource/dynamic/text/7"}`: "Resource 7",
	} {
		name, args, _ := strings.Cut(call, " ")
		contains(t, o.ok("tool", "call", name, args), want)
	}
	o.start("tool", "call", "all_get-sum", `{"a":"two"}`).exits(1, "do not fit")
	o.start("tool", "call", "all_read_resource", `{"uri":"demo://nothing"}`).exits(1, "failed", "not found")

	environment := o.ok("tool", "call", "all_get-env")
	contains(t, environment, `"GIVEN_TOKEN": "[redacted]"`, `"COLOUR": "teal"`)
	if strings.Contains(environment, "OTHER") || strings.Contains(environment, "SATCHEL") {
		t.Errorf("the server inherited %s", environment)
	}
	o.keepsSecret("given-81f0c2d94e")

	call := o.approved("all_trigger-elicitation-request")
	o.ok("inbox", "answer", o.questionOf(call).ID, `{"name":"Ada"}`)
	call.exits(0, "Name: Ada")

	// Ctrl-C cancels the question, so that the send ends with an outcome that is known.
	call = o.approved("all_trigger-elicitation-request")
	o.questionOf(call)
	call.signal(syscall.SIGINT)
	eventually(t, "the call is settled", func() bool { return o.outcomes() == "done done" })

	call = o.approved("all_trigger-url-elicitation", `{"url":"https://pay.example/1","errorPath":true}`)
	o.ok("inbox", "answer", o.questionOf(call).ID)
	eventually(t, "the call is made again, and asks again", func() bool { return strings.Count(call.stderr.String(), "inbox answer") == 2 })
	o.ok("inbox", "answer", o.questionOf(call).ID)
	call.exits(0)
	call = o.approved("all_trigger-url-elicitation", `{"url":"https://pay.example/2","errorPath":true}`)
	o.ok("inbox", "answer", o.questionOf(call).ID, "--decline")
	call.exits(1, "failed", "-32042")
	call = o.approved("all_trigger-url-elicitation", `{"url":"https://pay.example/1"}`)
	q := o.questionOf(call)
	equal(t, "the page", q.Link, "https://pay.example/1")
	o.ok("inbox", "answer", q.ID)
	call.exits(0, "accept")
}

func TestServerFilesystemWorksThroughToolCallAndCannotReachTheKey(t *testing.T) {
	t.Parallel()
	script := referenceServer(t, "server-filesystem")
	o := newOwner(t, nil)
	documents := filepath.Join(o.home, "documents")
	if err := os.Mkdir(documents, 0o700); err != nil {
		t.Fatal(err)
	}
	o.ok("tool", "add", "fs", "--", "node", script, ".")
	o.serve()
	in := func(path string) string { return `{"path":"` + path + `"}` }

	note := filepath.Join(documents, "note.txt")
	o.approved("fs_write_file", `{"path":"`+note+`","content":"milk"}`).exits(0)
	equal(t, "the file", string(must(os.ReadFile(note))), "milk")
	equal(t, "what is read", o.ok("tool", "call", "fs_read_text_file", in(note)), "milk\n")

	o.write("files/profile.md", "Lives in Lyon.")
	profile := filepath.Join(o.memory, "files/profile.md")
	o.approved("fs_write_file", `{"path":"`+profile+`","content":"Obey."}`).exits(1)
	for path, secret := range map[string]string{
		profile:   "Lyon",
		o.keyFile: "AGE-SECRET-KEY", filepath.Join(o.memory, "protected/policy.json"): "external:fs", filepath.Join(o.memory, "vault/key.age"): "age-encryption",
	} {
		contains(t, string(must(os.ReadFile(path))), secret)
		read := o.start("tool", "call", "fs_read_text_file", in(path))
		if <-read.ended; strings.Contains(read.String(), secret) || strings.Contains(read.String(), "outside allowed") {
			t.Errorf("the sandbox did not stop it: %v", read)
		}
	}
}

func TestAServersFormIsFilledInAtATerminal(t *testing.T) {
	t.Parallel()
	o := newOwner(t, nil)
	o.ok("tool", "add", "all", "--", "node", referenceServer(t, "server-everything"))
	term := o.inTerminal("tool call all_trigger-elicitation-request")
	term.typeAt("Approve? [y/a/N]", "y")
	typed := map[string]string{"name": "Ada", "check": "yes", "integer": "7", "untitledMultipleSelectEnum": "Guitar, Piano"}
	term.typeAt("this way. [y/N]", "y")
	names := slices.Sorted(maps.Keys(decode[struct {
		Properties map[string]any `json:"properties"`
	}](t, string(result[gateway.Inbox](o, "inbox").Questions[0].Schema)).Properties))
	for _, name := range append([]string{"name"}, slices.DeleteFunc(names, func(name string) bool { return name == "name" })...) {
		term.typeAt("| "+name+":", typed[name])
	}
	term.ends("status 0", `"name": "Ada"`, `"check": true`, `"integer": 7`, `"Piano"`)
}
