package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/satchel/satchel/internal/agent"
	"github.com/satchel/satchel/internal/agent/format"
	"github.com/satchel/satchel/internal/agent/store"
)

// clawJob is one of OpenClaw's cron jobs.
type clawJob struct {
	Name     string `json:"name"`
	AgentID  string `json:"agentId"`
	Enabled  *bool  `json:"enabled"`
	Schedule struct {
		Expr    string `json:"expr"`
		TZ      string `json:"tz"`
		EveryMs int64  `json:"everyMs"`
		At      string `json:"at"`
		AtMs    int64  `json:"atMs"`
	} `json:"schedule"`
	Payload struct {
		// Message is for a turn of its own, and Text for the main session. The model reads either.
		Message string `json:"message"`
		Text    string `json:"text"`
	} `json:"payload"`
	Delivery struct {
		Channel string `json:"channel"`
		Mode    string `json:"mode"`
	} `json:"delivery"`
}

// scheduleFile is a file of a definition's schedules/.
type scheduleFile struct {
	Description string `yaml:"description,omitempty"`
	Cron        string `yaml:"cron,omitempty"`
	RRule       string `yaml:"rrule,omitempty"`
	At          string `yaml:"at,omitempty"`
	TZ          string `yaml:"tz,omitempty"`
	Ask         string `yaml:"ask"`
}

func (job clawJob) file(clean func(string) string) (f scheduleFile, err error) {
	when := job.Schedule
	f = scheduleFile{Description: clean(job.Name), TZ: when.TZ, Ask: clean(cmp.Or(job.Payload.Message, job.Payload.Text))}
	if job.Enabled != nil && !*job.Enabled {
		f.Description += " (it was off in OpenClaw too)"
	}
	switch {
	case f.Ask == "":
		return f, errors.New("it has no message for the agent")
	case when.Expr != "":
		f.Cron = when.Expr
	case when.At != "":
		if f.At = when.At; len(f.At) <= len("2006-01-02T15:04:05") { // with no offset, OpenClaw means UTC
			f.TZ = cmp.Or(f.TZ, "UTC")
		}
	case when.AtMs > 0:
		f.At = time.UnixMilli(when.AtMs).UTC().Format(time.RFC3339)
	case when.EveryMs > 0 && when.EveryMs%3_600_000 == 0:
		f.RRule = fmt.Sprint("FREQ=HOURLY;INTERVAL=", when.EveryMs/3_600_000)
	case when.EveryMs > 0 && when.EveryMs%60_000 == 0:
		f.RRule = fmt.Sprint("FREQ=MINUTELY;INTERVAL=", when.EveryMs/60_000)
	default:
		return f, errors.New("it has no cron expression, time, or interval of whole minutes")
	}
	return f, nil
}

// addSchedules gives each job to its agent. A schedule that is only a file is off.
func (o *openClaw) addSchedules(drafts []*format.Draft) {
	var left []map[string]jsontext.Value
	for _, raw := range o.schedules {
		var job clawJob
		o.decode("a schedule", raw, &job)
		f, err := job.file(o.clean)
		var data []byte
		if err == nil {
			data, err = yaml.Marshal(f)
		}
		if err != nil {
			var definition map[string]jsontext.Value
			o.decode("a schedule", raw, &definition)
			delete(definition, "state") // it changes at every run
			left = append(left, definition)
			o.skip("the schedule "+job.Name, err.Error()+"; it is kept in "+o.place("schedules.json"))
			continue
		}
		d, name := agentOf(job, drafts), agent.Slug(o.clean(cmp.Or(job.Name, "job")), 32)
		if had, ok := d.Files["schedules/"+name+".yaml"]; ok && string(had.Data) != string(data) {
			name = agent.Slug(name, 25) + "-" + digest(string(data))[:6]
		}
		d.Files["schedules/"+name+".yaml"] = store.File{Data: data}
		if f.RRule != "" {
			o.reviewf("The schedule %s.%s keeps its interval, which now counts from when you switch it on.", d.Name, name)
		}
		if to := cmp.Or(job.Delivery.Channel, job.Delivery.Mode); to != "" && job.Delivery.Mode != "none" {
			o.skip("where the schedule "+job.Name+" delivered ("+to+")", "its results go to your inbox, until you add deliver: to its file")
		}
	}
	if len(left) > 0 {
		data, err := json.Marshal(left, tolerant(), json.Deterministic(true), jsontext.WithIndent("  "))
		o.fail(err)
		o.note("schedules.json", string(data))
	}
}

// agentOf returns a job's own agent, or else the main one.
func agentOf(job clawJob, drafts []*format.Draft) *format.Draft {
	for _, name := range []string{agentName(job.AgentID), OpenClaw} {
		if i := slices.IndexFunc(drafts, func(d *format.Draft) bool { return d.Name == name }); i >= 0 {
			return drafts[i]
		}
	}
	return drafts[0]
}
