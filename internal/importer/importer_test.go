package importer

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

func TestEveryMessageOfAnyTreeComesOnceAndAfterItsParent(t *testing.T) {
	j := &job{Request: Request{Source: Claude}, clean: func(s string) string { return s }}
	for seed := range uint64(500) {
		random, rings := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		size := 1 + random.IntN(20)
		tr := &tree{current: fmt.Sprint(random.IntN(size + 1))}
		above := map[string]string{} // the nearest text at or above a node
		parents := map[string]string{}
		for i := range size {
			n := &node{key: fmt.Sprint(i), parent: fmt.Sprint(random.IntN(i+1) - 1), at: time.Unix(random.Int64N(5)+1, 0)}
			if rings {
				n.parent = fmt.Sprint(random.IntN(size + 1))
			}
			if above[n.key] = above[n.parent]; random.IntN(4) > 0 {
				n.text, parents[n.key], above[n.key] = n.key, above[n.parent], n.key
			}
			tr.nodes = append(tr.nodes, n)
		}
		texts := map[string]string{"": ""}
		for _, chain := range j.conversation(tr).Chains {
			before, known := texts[chain.After]
			for _, m := range chain.Messages {
				parent, due := parents[m.Text()]
				if !known || !due || !rings && parent != before {
					t.Fatalf("seed %d: %s follows %q, and its parent is %q", seed, m.Text(), before, parent)
				}
				delete(parents, m.Text())
				texts[m.ID], before = m.Text(), m.Text()
			}
		}
		if len(parents) > 0 {
			t.Fatalf("seed %d: lost %v", seed, parents)
		}
	}
}

func TestSecretsGoAndOtherTextStays(t *testing.T) {
	s := newSecrets()
	var settings any
	if err := json.Unmarshal([]byte(`{"key":"weather","access":"restricted","sessionKey":"agent:main:main","apiKey":"${FROM_ENV}",
		"env":{"MODEL":"claude-opus-4-20250514","ODD":"0f8fad5b-d9cb-469f-a165-70867728950e"},
		"args":["mcp-server-s3-tools","--token=flag-horse","--header","Authorization: Bearer head-horse","--password","pass-horse","plain-arg"],
		"url":"https://h.example/v1/mcp?api_key=query-horse&region=europe"}`), &settings); err != nil {
		t.Fatal(err)
	}
	s.learn("", settings, false)
	const kept = "weather restricted agent:main:main ${FROM_ENV} claude-opus-4-20250514 mcp-server-s3-tools plain-arg europe token = os.environ.get_default"
	if got := s.remove(kept); got != kept {
		t.Errorf("it became %s", got)
	}
	for before, secret := range map[string]string{
		"a ": "0f8fad5b-d9cb-469f-a165-70867728950e", "b ": "flag-horse", "c ": "head-horse", "d ": "pass-horse", "e ": "query-horse",
		`"api_key": "`: "Unseen0Value1Here2", "Bearer ": "Unseen0Value1Here2", "f ": "sk-" + strings.Repeat("x", 30),
		"g ": "-----BEGIN " + "RSA PRIVATE KEY-----\nAAAA\n-----END RSA PRIVATE KEY-----",
	} {
		if got := s.remove(before + secret); got != before+removed {
			t.Errorf("%s%s became %s", before, secret, got)
		}
	}
}
