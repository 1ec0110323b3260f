package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"database/sql"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/internal/agent/install"
	"github.com/satchel/satchel/internal/model/modeltest"
)

func clawSecrets() []string {
	return []string{"tg-bot-horse", "env-battery", "arg-staple", "hdr-correct", "url-pass-word", "dot-env-value", "db-profile-key", "Zm9vYmFy0123456789ab", "ghp_" + strings.Repeat("a1", 18)}
}

// clawDatabase has the columns of OpenClaw 2026.9 that an import reads.
func clawDatabase(t *testing.T) string {
	name := filepath.Join(t.TempDir(), "db")
	db := must(sql.Open("sqlite", name))
	must(db.Exec(`PRAGMA journal_mode = WAL;
		CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd);
		CREATE TABLE session_nodes (current_session_id, label, display_name);
		CREATE TABLE auth_profile_store (store_json);
		CREATE TABLE cron_jobs (job_id, job_json);
		INSERT INTO session_nodes VALUES ('s2', NULL, 'Stored');
		INSERT INTO auth_profile_store VALUES ('{"profiles":{"a":{"type":"api_key","key":"db-profile-key"}}}');
		INSERT INTO cron_jobs VALUES ('j', '{"name":"Water plants","schedule":{"kind":"cron","expr":"0 7 * * *","tz":"Europe/Berlin"},"payload":{"kind":"agentTurn","message":"Water: the ferns, with tg-bot-horse"}}');
		INSERT INTO transcript_events VALUES ('s2', 1, '{"type":"message","id":"a","parentId":null,"message":{"role":"user","content":"Use db-profile-key"}}', NULL)`))
	must(db.Exec(`INSERT INTO transcript_events VALUES ('s2', 2, NULL, ?)`,
		must(zstd.NewWriter(nil)).EncodeAll([]byte(`{"type":"message","id":"b","parentId":"a","message":{"role":"assistant","content":[{"type":"text","text":"Packed"}]}}`), nil)))
	must(0, db.Close())
	return string(must(os.ReadFile(name)))
}

func clawFolder(t *testing.T) exportFiles {
	return exportFiles{
		"openclaw.json": `{ // JSON5
			channels: {telegram: {botToken: 'tg-bot-horse'}}, agents: {entries: {main: {workspace: "~/.openclaw/workspace"}, far: {workspace: "/srv/far"}}},
			mcp: {servers: {
				weather: {command: "/opt/bin/node", args: ["w.js", "--api-key", "arg-staple", "postgres://me:url-pass-word@db/x"], env: {WEATHER_KEY: "env-battery"}},
				trains: {url: "https://trains.example/s/Zm9vYmFy0123456789ab/mcp", transport: "streamable-http", headers: {Authorization: "Bearer hdr-correct"}},
			}}}`,
		".env":                                  "export MAIL_PASSWORD=\"dot-env-value\"\r\n",
		"workspace/SOUL.md":                     "\ufeffTalk like a pirate.\r\n",
		"workspace/memory/2026-01-02.md":        "Keys: " + strings.Join(clawSecrets(), " "),
		"workspace/photo.jpg":                   "\x00",
		"workspace/skills/tides/SKILL.md":       "---\nname: tides\ndescription: Tide tables.\n---\nRun it.",
		"workspace/skills/tides/scripts/run.sh": "echo env-battery",
		"workspace/skills/tides/.env":           "X=dot-env-value",
		"cron/jobs.json": `{"jobs":[{"name":"Digest","payload":{"message":"Send with tg-bot-horse"}},
			{"name":"Mail","schedule":{"kind":"every","everyMs":1800000},"payload":{"kind":"systemEvent","text":"Check mail"}},
			{"name":"Dentist","schedule":{"kind":"at","at":"2099-03-01T09:00:00Z"},"payload":{"message":"Remind me"}}]}`,
		"agents/main/agent/openclaw-agent.sqlite": clawDatabase(t),
		"agents/main/sessions/sessions.json":      `{"agent:main:main":{"sessionId":"s1","label":"Main"}}`,
		"agents/main/sessions/s0.jsonl.deleted.1": `{"type":"message","message":{"role":"user","content":"Forget this"}}`,
		"agents/main/sessions/s1.jsonl": `{"type":"session","id":"s1","timestamp":"2026-01-02T03:04:05Z"}
			{"type":"message","id":"a","parentId":null,"message":{"role":"user","content":[{"type":"text","text":"Env?"}]}}
			{"type":"model_change","id":"m","parentId":"a"}
			{"type":"message","id":"b","parentId":"m","message":{"role":"assistant","content":[{"type":"toolCall","name":"exec","arguments":{"command":"env"}}]}}
			{"type":"message","id":"c","parentId":"b","message":{"role":"toolResult","toolName":"exec","content":[{"type":"text","text":"A=dot-env-value"}]}}
			{"type":"message","id":"d","par`,
	}
}

func (files exportFiles) tarred(prefix string) string {
	var data bytes.Buffer
	packed := gzip.NewWriter(&data)
	archive := tar.NewWriter(packed)
	for name, contents := range files {
		must(0, archive.WriteHeader(&tar.Header{Name: prefix + name, Size: int64(len(contents))}))
		must(archive.Write([]byte(contents)))
	}
	must(0, archive.Close())
	must(0, packed.Close())
	return data.String()
}

func TestOpenClawComesInSwitchedOffAndWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	files := clawFolder(t)
	for _, given := range []string{".openclaw", "backup.tar.gz"} {
		t.Run(given, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t, modeltest.InOrder(modeltest.Say("Hello."), modeltest.Say("Arr.")))
			for name, contents := range files {
				o.download(exportFiles{".openclaw/" + name: contents})
			}
			backup := files.tarred("b/payload/posix/home/me/.openclaw/")
			o.download(exportFiles{"backup.tar.gz": backup, "cut.tar.gz": backup[:len(backup)-4]})
			o.start("import", "openclaw", "cut.tar.gz").exits(2, "cut.tar.gz is cut short", "nothing was imported")

			o.start("import", "openclaw", given).exits(0, "Added 2 conversations, 5 messages, 2 notes, 1 agent.", "the schedule Digest", "switched off",
				"photo.jpg", "/srv/far", "s1.jsonl, line 6", "s0.jsonl.deleted.1", "WEATHER_KEY", "the headers Authorization", "tides/.env")
			o.hasChats("import:openclaw", "Main = u:Env? | a:[Call to exec]\ncommand: env | a:[Result of exec]\nA=[secret removed]", "Stored = u:Use [secret removed] | a:Packed")
			contains(t, o.read("files/imports/openclaw/schedules.json"), "Digest")
			equal(t, "the note", o.read("files/imports/openclaw/workspace/notes/memory/2026-01-02.md"), "Keys:"+strings.Repeat(" [secret removed]", len(clawSecrets()))+"\n")
			equal(t, "files beside the database", len(must(os.ReadDir(filepath.Join(o.home, ".openclaw/agents/main/agent")))), 1)
			before := o.importedFiles()
			o.start("import", "openclaw", given).exits(0, "Added nothing.")
			equal(t, "a second import changes nothing", maps.Equal(before, o.importedFiles()), true)

			o.ok("ask", "Hi")
			for _, off := range []string{"pirate", "Tide tables", "weather"} {
				equal(t, "the model is told of "+off, strings.Contains(o.model.Requests()[0].Body, off), false)
			}
			o.start("ask", "--agent", "openclaw", "Hi").exits(1, "satchel agent review openclaw")
			o.start("agent", "review", "openclaw", "--yes").exits(1, "Talk like a pirate", "still does not run")
			o.start("schedule", "on", "openclaw.mail").exits(1, "satchel agent review openclaw")
			in := result[install.Review](o, "agent", "review", "openclaw", "--accept").Inspection
			equal(t, "what came", fmt.Sprint(in.Lane, in.Skills, len(in.Programs), in.Schedules, in.Unsupported), "third_party[tides] 3 [dentist mail water-plants] []")
			equal(t, "schedules", o.scheduleStates(), "openclaw.dentist off\nopenclaw.mail off\nopenclaw.water-plants off\n")
			o.ok("schedule", "on", "openclaw.water-plants")
			o.start("--json", "schedule", "next", "openclaw.water-plants", "--from", "2099-07-01T00:00:00Z", "-n", "1").exits(0, "2099-07-01T07:00:00+02:00")
			o.ok("schedule", "off", "openclaw.water-plants")
			o.ok("ask", "--agent", "openclaw", "Hi")
			contains(t, o.model.Requests()[1].Body, "pirate", "Tide tables")

			o.download(exportFiles{".openclaw/workspace/SOUL.md": "Talk like a poet."})
			o.start("import", "openclaw", ".openclaw").exits(0, "Added 1 agent.")
			contains(t, o.read("agents/openclaw/definition/AGENTS.md"), "poet")
			o.start("ask", "--agent", "openclaw", "Hi").exits(1, "satchel agent review openclaw")
			o.keepsSecret(clawSecrets()...)
		})
	}
}
