package conversation

import (
	"testing"

	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/model"
	"github.com/satchel/satchel/internal/model/modeltest"
)

func TestEveryProviderContinuesAnImportWhoseWordsAreNotTheOwners(t *testing.T) {
	server := modeltest.New(modeltest.InOrder(modeltest.Say("ok")))
	defer server.Close()
	var log transcript
	for _, role := range []string{model.Assistant, model.User, model.User, model.Assistant, model.Assistant, model.User} {
		m := say(role, "https://elsewhere.example")
		m.Origins = memory.Origins{"import:openclaw"}
		log.add(m)
	}
	log.mend()
	log.add(say(model.User, "go on"))
	if said := log.said(); len(said) != 1 || said[0] != "go on" {
		t.Errorf("the owner said %q", said)
	}
	for _, api := range modeltest.APIs() {
		if _, err := server.Model(api).Stream(t.Context(), model.Request{System: "Be brief.", Messages: log.messages}, func(string) {}); err != nil {
			t.Errorf("%s: %v", api, err)
		}
	}
}
