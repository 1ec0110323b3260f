package paptest_test

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/pap/client"
	"github.com/satchel/satchel/pap/paptest"
)

// outcome is the step at which the errand must stop, and why. With neither, it must recover and finish.
type outcome struct {
	step, cause, noticed string
	// struck, unless 0, is exactly how many requests may meet the fault.
	struck int
}

func outcomes() map[paptest.Fault]outcome {
	return map[paptest.Fault]outcome{
		"": {},

		paptest.PageForEverything:  {step: "discover", cause: client.ErrNoProtocol.Error()},
		paptest.WrongDomain:        {step: "discover", cause: `organization.domain is "bank.example"`},
		paptest.WrongIssuer:        {step: "discover", cause: `its issuer is "https://bank.example"`},
		paptest.IssuerDoesNotVouch: {step: "discover", cause: "does not vouch"},
		paptest.IssuerRedirects:    {step: "discover", cause: "may not be followed"},
		paptest.IssuerMoves:        {step: "discover", cause: client.ErrChanged.Error()},
		paptest.MetadataDown:       {step: "discover", cause: "HTTP 503"},
		paptest.RedirectsToUpload:  {step: "discover", cause: "only a document at the well-known path"},
		paptest.RedirectsToHTTP:    {step: "discover", cause: "not a plain HTTPS URL"},
		paptest.RedirectsForever:   {step: "discover", cause: "may not be followed", struck: 11},
		paptest.OversizedDocument:  {step: "discover", cause: "limit of 1 MiB"},
		paptest.RepeatedMember:     {step: "discover", cause: "duplicate"},
		paptest.OldVersion:         {step: "discover", cause: "version 0.3, and this agent speaks"},
		paptest.PlainHTTPEndpoint:  {step: "discover", cause: "token_endpoint"},

		paptest.ForeignSignInLink:   {step: "sign in", cause: "the sign-in link is on bank.example"},
		paptest.RefusesSignIn:       {step: "sign in", cause: client.ErrSignInRefused.Error()},
		paptest.WrongIssuerInAnswer: {step: "sign in", cause: `came from the issuer "https://bank.example"`},
		paptest.NoIssuerInAnswer:    {step: "sign in", cause: `came from the issuer ""`},
		paptest.GrantsExtraScope:    {step: "sign in", cause: `granted the scope "account:close"`},
		paptest.GivesNoRefreshToken: {step: "sign in", cause: "no refresh token"},
		paptest.TokenRedirects:      {step: "sign in", cause: "HTTP 307"},
		paptest.DemandsNonce:        {},
		paptest.LosesRefreshAnswer:  {noticed: "a failed call"},
		paptest.RevokesAccount:      {step: "read", cause: "signed in with orders:read", noticed: "a failed call", struck: 1},
		paptest.RejectsToken:        {},
		paptest.RevocationDown:      {step: "sign out", cause: "HTTP 500"},

		paptest.APIRedirects:     {step: "read", cause: "HTTP 307", noticed: "a failed call"},
		paptest.LosesReadAnswer:  {},
		paptest.EndsSession:      {},
		paptest.EndsEverySession: {step: "read", cause: "session_ended", noticed: "a failed call", struck: 4},
		paptest.RefusesSession:   {step: "read", cause: "invalid_session", noticed: "a failed call", struck: 2},
		paptest.AsksForASecond:   {},
		paptest.AsksForAnHour:    {step: "read", cause: client.ErrHeld.Error(), noticed: "a failed call"},
		paptest.WrongClock:       {noticed: "the clock"},

		paptest.OmitsTerms:          {step: "exchange", cause: "terms is not an object", struck: 1},
		paptest.ChangesTerms:        {step: "exchange", cause: "the terms changed after an approval"},
		paptest.RepeatsRevision:     {step: "exchange", cause: "the same terms again", struck: 1},
		paptest.DeclinesApproval:    {step: "exchange", cause: "declined an approval", noticed: "a decline", struck: 1},
		paptest.LosesApprovalAnswer: {},
		paptest.StillPerforming:     {},
		paptest.ForgetsOperation:    {step: "exchange", cause: client.ErrOutcomeUnknown.Error(), struck: 2},

		paptest.LosesStartAnswer:   {},
		paptest.LosesMessageAnswer: {},
		paptest.ExpiresCursor:      {},
		paptest.RepeatsEvents:      {},
		paptest.SendsLaterEvents:   {},
		paptest.CutsStream:         {},
		paptest.OversizedEvents:    {step: "converse", cause: "limit of 8 MiB"},
		paptest.NeverAdvances:      {step: "converse", cause: "cursor does not move"},
		paptest.TampersWithSkill:   {step: "tasks", cause: "does not match its digest"},
		paptest.RefersToForeignAPI: {},
	}
}

func TestEveryFaultIsRefusedOrRecoveredFrom(t *testing.T) {
	t.Parallel()
	for _, fault := range append(paptest.Faults(), "") {
		t.Run(cmp.Or(string(fault), "behaves"), func(t *testing.T) {
			t.Parallel()
			want, listed := outcomes()[fault]
			if !listed {
				t.Fatal("nothing says what the agent should do")
			}
			world := must(paptest.NewWorld())
			defer world.Close()
			ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
			defer cancel()
			e := &errand{ctx: ctx, company: must(world.NewCompany())}
			e.config = client.Config{Identity: must(world.NewAgent("Agent", nil)), Transport: world.Network.Transport(), OperatorSignature: true}
			e.company.Misbehave(fault)

			step, err := e.run()
			if step != want.step || err != nil && !strings.Contains(err.Error(), want.cause) {
				t.Fatalf("it stopped at %q with %v, want at %q with %q", step, err, want.step, want.cause)
			}
			noticed := ""
			for what := range e.noticed.Range {
				noticed += what.(string)
			}
			if noticed != want.noticed {
				t.Errorf("the agent noticed %q, want %q", noticed, want.noticed)
			}
			if struck := e.company.Struck(); fault != "" && (struck == 0 || want.struck != 0 && struck != want.struck) {
				t.Errorf("the fault struck %d times", struck)
			}
			if n := e.company.Strayed(); n != 0 {
				t.Errorf("%d requests reached another party", n)
			}
			performed := slices.Contains([]string{"", "converse", "tasks", "sign out"}, step) || fault == paptest.ForgetsOperation
			if n := len(e.company.Shop.Exchanges()); n > 1 || (n == 1) != performed {
				t.Errorf("the shop made %d exchanges", n)
			}
			signedIn := !slices.Contains([]string{"", "discover", "sign in"}, step) && fault != paptest.RevokesAccount
			if (e.config.Account != nil) != signedIn {
				t.Errorf("an account is kept: %v", !signedIn)
			}
		})
	}
}
