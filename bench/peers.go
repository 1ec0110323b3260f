package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func newPicoClaw(dir, executable, modelURL string) (*subject, error) {
	if err := evict(executable); err != nil {
		return nil, err
	}
	s, home, port, err := isolate(dir, "PicoClaw", executable)
	if err != nil {
		return nil, err
	}
	s.serveArgs, s.askArgs, s.readyPath = []string{"gateway"}, []string{"agent", "-m", plainPrompt}, "/ready"
	s.env = append(s.env, "PICOCLAW_HOME="+home)
	config := fmt.Sprintf(`{"version": 3, "agents": {"defaults": {"model_name": "bench", "workspace": %q}},
		"model_list": [{"model_name": "bench", "model": "openai/bench", "api_keys": ["a-key-for-the-benchmark"], "api_base": %q}],
		"gateway": {"host": "127.0.0.1", "port": %s}, "heartbeat": {"enabled": false}}`, filepath.Join(home, "workspace"), modelURL, port)
	return s, os.WriteFile(filepath.Join(home, "config.json"), []byte(config), 0o600)
}

// newOpenClaw turns off all that would reach beyond loopback.
func newOpenClaw(dir, executable, modelURL string) (*subject, error) {
	s, home, port, err := isolate(dir, "OpenClaw", executable)
	if err != nil {
		return nil, err
	}
	s.serveArgs, s.askArgs = []string{"gateway", "--port", port}, []string{"agent", "--local", "--agent", "main", "-m", plainPrompt}
	s.readyPath, s.token, s.slow = "/v1/models", "a-token-for-the-benchmark", true
	s.env = append(s.env, "PATH="+os.Getenv("PATH"), "OPENCLAW_DISABLE_BONJOUR=1", "OPENCLAW_NO_AUTO_UPDATE=1")
	config := fmt.Sprintf(`{"update": {"checkOnStart": false}, "agents": {"defaults": {"model": {"primary": "bench/bench"}, "heartbeat": {"every": "0m"}}},
		"models": {"catalogRefresh": {"enabled": false}, "providers": {"bench": {"baseUrl": %q, "apiKey": "a-key-for-the-benchmark",
			"api": "openai-completions", "models": [{"id": "bench", "name": "bench", "contextWindow": 1000000}]}}},
		"gateway": {"mode": "local", "auth": {"mode": "token", "token": %q}, "http": {"endpoints": {"chatCompletions": {"enabled": true}}}}}`, modelURL, s.token)
	file := filepath.Join(home, ".openclaw", "openclaw.json")
	return s, errors.Join(os.Mkdir(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(config), 0o600))
}

func newPAA(url, token string, pid int) *subject {
	return &subject{name: "PAA", url: url, token: token, pid: pid, messageFormat: `{"message":{"role":"user","content":%q}}`, client: newClient()}
}
