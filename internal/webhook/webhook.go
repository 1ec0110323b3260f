// Package webhook lets other services send events to the owner's Gateway. Each
// webhook is a connection with a secret of its own, and nothing that is not
// signed with that secret is parsed or saved.
package webhook

import (
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/broker"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/memory"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/schedule"
)

const dir = "protected/connections/webhooks"

// Webhooks is the webhooks of one Memory.
type Webhooks struct {
	Memory    *memory.Memory
	Auth      *auth.Auth
	Broker    *broker.Broker
	Schedules *schedule.Schedules

	changing sync.Mutex
}

// Webhook is the record of one.
type Webhook struct {
	Name string `json:"name"`
	// Path is where it is, under the Gateway's address.
	Path string `json:"path"`
	// Sender is the owner's note of who sends to it.
	Sender    string    `json:"sender,omitzero"`
	CreatedAt time.Time `json:"created_at"`
}

func recordFile(name string) string { return dir + "/" + name + ".json" }

func secretName(name string) string { return "webhook-" + name }

// Origin returns the origin of a webhook's events, which is also its name as their source.
func Origin(name string) string { return schedule.Webhook + ":" + name }

// Get returns a webhook.
func (w *Webhooks) Get(name string) (hook Webhook, err error) {
	if id.CheckName("", name) == nil {
		if err = w.Auth.ReadRecord(recordFile(name), &hook); !problem.Is(err, problem.NotFound) {
			return hook, err
		}
	}
	return hook, problem.New(problem.NotFound, "there is no webhook named %.40q; `satchel webhook add` makes one", name)
}

// List returns them by name. Those that cannot be read come as an error beside the others.
func (w *Webhooks) List() (all []Webhook, err error) {
	files, err := w.Memory.Names(dir)
	for _, file := range files {
		if name, ok := strings.CutSuffix(file, ".json"); ok {
			if hook, unread := w.Get(name); unread == nil {
				all = append(all, hook)
			} else {
				err = errors.Join(err, unread)
			}
		}
	}
	return all, err
}

// Add makes a webhook. Unless it is given a secret, it makes one, which it returns this once.
func (w *Webhooks) Add(name, sender, secret, by string) (hook Webhook, made string, err error) {
	if err := id.CheckName("a webhook", name); err != nil {
		return hook, "", err
	}
	w.changing.Lock()
	defer w.changing.Unlock()
	if _, err := w.Get(name); !problem.Is(err, problem.NotFound) {
		return hook, "", problem.New(problem.Conflict, "there is already a webhook named %s; to change its secret, remove it and add it again", name)
	}
	hook = Webhook{Name: name, Path: "/webhooks/" + name, Sender: sender, CreatedAt: time.Now().UTC()}
	if made, err = w.Broker.StoreWebhookSecret(secretName(name), secret); err == nil {
		err = w.Auth.WriteRecord(recordFile(name), hook)
	}
	if err != nil {
		return hook, "", err
	}
	return hook, made, w.audit("webhook.added", name, by)
}

// Remove deletes a webhook and its secret. The schedules that name it stay.
func (w *Webhooks) Remove(name, by string) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	if _, err := w.Get(name); problem.Is(err, problem.NotFound) {
		return err
	}
	return errors.Join(w.Auth.RemoveRecord(recordFile(name)), w.Broker.Forget(secretName(name)), w.audit("webhook.removed", name, by))
}

func (w *Webhooks) audit(event, name, by string) error {
	return w.Auth.Audit.Append(auth.Record{Event: event, ActorID: by, Action: "configure", Resource: Origin(name), Result: auth.Completed})
}
