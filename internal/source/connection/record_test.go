package connection

import (
	"strings"
	"testing"
)

func TestOnlyAnAddressThatIsPlainlyPrivateLiftsTheGuard(t *testing.T) {
	for at, lifted := range map[string]bool{
		"http://localhost:3001/mcp":      true,
		"http://[::1]:3001":              true,
		"https://192.168.1.5/mcp":        true,
		"https://mcp.example:8443/mcp":   false,
		"https://localhost.mcp.example/": false,
		"https://127.0.0.1.mcp.example/": false,
	} {
		if r, err := newRecord(Settings{Name: "s", URL: at}); err != nil || r.AllowPrivate != lifted {
			t.Errorf("%s: lifted %t, %v", at, r.AllowPrivate, err)
		}
	}
}

func TestTheServerThatADescriptionNames(t *testing.T) {
	for _, c := range []struct {
		from, server      string
		refused, supplied bool
	}{
		{"/api.yaml", "https://api.example/v1", false, true},
		{"/api.yaml", "http://api.example", true, true},
		{"/api.yaml", "https://10.0.0.1", true, true},
		{"/api.yaml", "/v1", true, false},
		{"https://docs.example/api.yaml", "https://api.example:8443", true, true},
		{"https://api.example:8443/api.yaml", "https://api.example:8443/v1", false, false},
		{"http://localhost:1/api.yaml", "http://localhost:2", false, true},
		{"http://localhost:1/api.yaml", "http://api.example", true, true},
	} {
		r, err := newRecord(Settings{Name: "s", OpenAPI: c.from})
		if err == nil {
			err = r.takeServer(c.server)
		}
		if (err != nil) != c.refused || r.Supplied != c.supplied {
			t.Errorf("%+v: supplied %t, %v", c, r.Supplied, err)
		}
	}
}

func TestASettingIsJudgedByItsWordsAndItsValue(t *testing.T) {
	for refused, settings := range map[bool][]string{
		false: {
			"MONKEY=1", "KEYBOARD=uk", "MAX_TOKENS=9", "TOKEN_LIMIT=9", "KEY_FILE=/etc/key", "BYPASS=1", "DIRS=/a/key:/b", "MODE=basic",
			"DB=postgres://me@db.example:5432/a", `HEADERS={"Accept":"text/plain"}`,
		},
		true: {
			"KEY=1", "API_KEY_2=1", "apiKey=1", "APIKEY=1", "PGPASSWORD=1", "SECRET_KEY_BASE=1", "DB_PASS=1",
			`OPENAPI_MCP_HEADERS={"Authorization":"Bearer abc"}`, `HEADERS={"Accept":"*/*","X-Api-Key":"abc"}`, "AUTH=Bearer abc",
			"DB=postgres://me:abc@db.example/a", "AT=https://a.example/?v=1&token=abc", "OPTIONS=--password=abc", "GH=ghp_" + strings.Repeat("a", 36),
		},
	} {
		for _, setting := range settings {
			if _, err := newRecord(Settings{Name: "s", Command: []string{"true"}, Env: []string{setting}}); (err != nil) != refused {
				t.Errorf("%s: %v", setting, err)
			}
		}
	}
}
