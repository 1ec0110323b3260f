package mcp

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel/satchel/internal/event"
	"github.com/satchel/satchel/internal/tool"
)

func TestTheOwnersTimeIsNotTheServersAndQuestionsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &session{config: &Config{Timeout: DefaultTimeout, Log: slog.New(slog.DiscardHandler)}, life: t.Context()}
		call := &tool.Call{Ask: func(context.Context, event.Question) event.Answer {
			time.Sleep(5 * DefaultTimeout)
			return event.Answer{Action: event.Accept}
		}}
		accepted, err := ask(t.Context(), n, call, func(context.Context) (accepted int, err error) {
			for range maxQuestions + 5 {
				answer, e := n.elicit(t.Context(), &sdk.ElicitRequest{Params: &sdk.ElicitParams{Message: "Sure?"}})
				if err = errors.Join(err, e); answer.Action == event.Accept {
					accepted++
				}
			}
			return accepted, err
		})
		if err != nil || accepted != maxQuestions {
			t.Fatalf("%d questions reached the owner: %v", accepted, err)
		}
	})
}

func TestQuestionsThatAreNotPutToTheOwner(t *testing.T) {
	for name, p := range map[string]*sdk.ElicitParams{
		"a script":          {URL: "javascript:alert(1)"},
		"a disguised host":  {URL: "https://bank.example@other.example/"},
		"a circular schema": {RequestedSchema: jsontext.Value(`{"$ref":"#"}`)},
		"too long":          {Message: string(make([]byte, maxQuestion))},
	} {
		if _, err := questionOf(p); err == nil {
			t.Errorf("%s was let through", name)
		}
	}
}
