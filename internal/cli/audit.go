package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/gateway"
	"github.com/satchel/satchel/internal/plain"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/system"
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "See who did what, and check that the record is whole", a.auditListCommand(),
		a.command("verify", "Check that no record was edited, removed or reordered", cobra.NoArgs, system.AtLength, a.verifyAudit),
		a.confirmed("Have you read `satchel audit verify`, and do you know the cause of each change?",
			a.command("accept", "Accept the changes that verify reports, so that it reports only new ones", cobra.NoArgs, system.AtLength, a.acceptAudit)))
}

func (a *app) auditListCommand() *cobra.Command {
	var actor, event, resource, result, correlation, since, until, before string
	var limit int
	c := a.command("list", "List the newest records", cobra.NoArgs, system.Briefly, func(g api, _ []string) error {
		query := url.Values{
			"actor": {actor}, "event": {event}, "resource": {resource}, "result": {result},
			"correlation_id": {correlation}, "before": {before}, "limit": {strconv.Itoa(limit)},
		}
		for name, text := range map[string]string{"since": since, "until": until} {
			if text == "" {
				continue
			}
			at, ok := auditMoment(text)
			if !ok {
				return problem.New(problem.Invalid, "--%s needs a date (2027-01-31), a time (2027-01-31T09:00:00Z) or an age (90m, 12h, 7d)", name)
			}
			query.Set(name, at.Format(time.RFC3339Nano))
		}
		page, err := get[gateway.AuditPage](g, "/audit?"+query.Encode())
		if err != nil {
			return err
		}
		return a.showAudit(page)
	})
	flags := c.Flags()
	flags.StringVar(&actor, "actor", "", "only this agent's or client's `name`, or owner")
	flags.StringVar(&event, "event", "", "only events that start with this `text`, such as tool.")
	flags.StringVar(&resource, "resource", "", "only resources that start with this `text`, such as memory:/files/, or the file with this path")
	flags.StringVar(&result, "result", "", "only this `result`: allowed, denied, completed, failed or cancelled")
	flags.StringVar(&correlation, "correlation", "", "only the records of one request or turn, by its `ID`")
	flags.StringVar(&since, "since", "", "from this `moment`: a date, an RFC 3339 time, or an age such as 12h or 7d")
	flags.StringVar(&until, "until", "", "before this `moment`")
	flags.StringVar(&before, "before", "", "go on from the `place` that the last listing named")
	flags.IntVar(&limit, "limit", 100, "how many to show")
	return c
}

// auditMoment reads a time, the start of a local day, or an age.
func auditMoment(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02 15:04"} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return at, true
		}
	}
	if digits, ok := strings.CutSuffix(text, "d"); ok {
		days, err := strconv.ParseUint(digits, 10, 16)
		return time.Now().AddDate(0, 0, -int(days)), err == nil
	}
	age, err := time.ParseDuration(text)
	return time.Now().Add(-age), err == nil && age >= 0
}

func (a *app) showAudit(page gateway.AuditPage) (err error) {
	a.warn(page.Warnings)
	if len(page.Items) == 0 && !a.json {
		a.notef("No record matches.")
	} else {
		err = a.result(page.Items, func(w io.Writer) {
			table(w, "WHEN ACTOR EVENT ACTION RESULT RESOURCE", page.Items, func(r auth.Record) []string {
				result := r.Result + choose(r.Reason == "", "", " ("+r.Reason+")")
				return []string{when(r.OccurredAt), cmp.Or(page.Actors[r.ActorID], r.ActorID), r.Event, r.Action, result, r.Resource}
			})
		})
	}
	if page.Next != "" {
		a.notef("For older records, add --before %s", page.Next)
	}
	return err
}

func (a *app) verifyAudit(g api, _ []string) error {
	v, err := get[auth.Verdict](g, "/audit/verification")
	if err != nil {
		return err
	}
	err = a.result(v, func(w io.Writer) {
		if v.Intact {
			fmt.Fprintf(w, "The audit log is intact: %d records.\n", v.Records)
		} else {
			fmt.Fprintln(w, "The audit log was changed outside satchel:")
			auditChanges(w, v)
			fmt.Fprintln(w, "Restore it from a backup. If you know the cause, `satchel audit accept` records that.")
		}
		if v.Accepted > 0 {
			fmt.Fprintf(w, "Earlier changes that you accepted: %d.\n", v.Accepted)
		}
		for _, unchecked := range v.Unchecked {
			fmt.Fprintf(w, "Not checked: %s.\n", unchecked)
		}
	})
	if err == nil && !v.Intact {
		return errReported
	}
	return err
}

func (a *app) acceptAudit(g api, _ []string) error {
	v, err := call[auth.Verdict](g, http.MethodPost, "/audit/acceptance", nil)
	if err != nil {
		return err
	}
	return a.result(v, func(w io.Writer) {
		fmt.Fprintln(w, choose(v.Intact, "The audit log is intact, so there is nothing to accept.", "Accepted:"))
		auditChanges(w, v)
	})
}

func auditChanges(w io.Writer, v auth.Verdict) {
	for _, change := range v.Changes {
		fmt.Fprintf(w, "  %s\n", plain.Line(change))
	}
	if more := v.ChangeCount - len(v.Changes); more > 0 {
		fmt.Fprintf(w, "  and %d more\n", more)
	}
}
