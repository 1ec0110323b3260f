package conversation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/loop"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/model/modeltest"
	"github.com/satchel/satchel/internal/tool"
)

func say(role, text string) *model.Message {
	return loop.NewMessage(role, model.Part{Type: model.Text, Text: text})
}

func use(name string, callIDs ...string) *model.Message {
	m := loop.NewMessage(model.Assistant)
	for _, callID := range callIDs {
		m.Content = append(m.Content, model.Part{Type: model.ToolCall, ID: callID, Name: name, Arguments: []byte("{}")})
	}
	return m
}

func result(callID, text string, origins ...string) *model.Message {
	m := loop.Result(callID, tool.Quote(text), false)
	m.Origins = origins
	return m
}

func TestEveryProviderTakesAConversationWhateverLinesAreLost(t *testing.T) {
	server := modeltest.New(modeltest.InOrder(modeltest.Say("ok")))
	defer server.Close()
	for lost := range 1 << 7 {
		var log transcript
		for i, m := range []*model.Message{say(model.User, "hi"), use("f", "a", "b"), result("a", "1"), result("b", "2"), use("f", "a"), result("a", "3"), say(model.Assistant, "done")} {
			if lost&(1<<i) == 0 {
				log.add(m)
			}
		}
		log.mend()
		for _, call := range log.hanging() {
			log.add(result(call.ID, "interrupted"))
		}
		log.add(say(model.User, "go on"))
		for _, api := range modeltest.APIs() {
			if _, err := server.Model(api).Stream(t.Context(), model.Request{System: "Be brief.", Messages: log.messages}, func(string) {}); err != nil {
				t.Fatalf("%s, without the lines %07b: %v", api, lost, err)
			}
		}
	}
}

func TestSearchFindsTheRareWordAndKeepsOrigins(t *testing.T) {
	long := result("a", strings.Repeat("İİ filler ", 900)+"the Tracking number is 7741"+strings.Repeat(" filler", 900), "company:shop.example")
	messages := []*model.Message{say(model.User, "My cafe\u0301 is in Köln"), use("f", "a"), long, say(model.Assistant, "It ships today."), use(searchName, "b"), result("b", "tracking, found before")}
	for range 20 {
		messages = append(messages, say(model.User, "the number of the day"))
	}
	for query, want := range map[string]struct {
		start, holds string
		origins      memory.Origins
	}{
		"the TRACKING number?": {"21 of the 26 messages that are left out match.\n\n[" + long.ID + ", tool", "is 7741", long.Origins},
		"CAFÉ":                 {"1 of", ", owner, ", nil},
		"ships":                {"1 of", "It ships today.", long.Origins},
		"before":               {"0 of", "", nil},
	} {
		got, err := search(messages, query)
		text := tool.Text(got.Value)
		if err != nil || !strings.HasPrefix(text, want.start) || !strings.Contains(text, want.holds) || len(text) > 1500 || fmt.Sprint(got.Origins) != fmt.Sprint(want.origins) {
			t.Errorf("%s: %v from %v: %s", query, err, got.Origins, text)
		}
	}
	if _, err := search(messages, "?!"); err == nil {
		t.Error("a query with no word was taken")
	}

	whole := ""
	for len(whole) < len(long.Searchable()) {
		got, err := page(messages, long.ID, len(whole))
		_, part, _ := strings.Cut(tool.Text(got.Value), "]\n")
		if whole += part; err != nil || part == "" || !got.Origins.Outside() {
			t.Fatalf("at %d: %v from %v", len(whole), err, got.Origins)
		}
	}
	if whole != long.Searchable() {
		t.Error("the pages do not add up to the message")
	}
}
