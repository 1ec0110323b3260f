package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/action"
	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/desk/store/postgrestest"
	"github.com/satchel/satchel/internal/id"
	"github.com/satchel/satchel/internal/problem"
	"github.com/satchel/satchel/internal/tool"
	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/company"
	"github.com/satchel/satchel/pap/company/storetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func open(t *testing.T, location string) *Store {
	s := must(Open(t.Context(), location))
	t.Cleanup(func() { equal(t, "closing", s.Close(), nil) })
	return s
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	suite(t, func(t *testing.T) string { return filepath.Join(t.TempDir(), "a b?#%", "company.db") })
}

func setting(t *testing.T, p *pool, query string) (value string) {
	equal(t, query, p.QueryRowContext(t.Context(), query).Scan(&value), nil)
	return value
}

func TestWhatAPowerCutMustNotLoseIsSynced(t *testing.T) {
	t.Parallel()
	s, ctx, r := open(t, filepath.Join(t.TempDir(), "company.db")), t.Context(), intent("op_1")
	equal(t, "each commit syncs", setting(t, s.durable, "PRAGMA synchronous"), "2")
	equal(t, "on macOS too", setting(t, s.durable, "PRAGMA fullfsync")+setting(t, s.quick, "PRAGMA fullfsync"), "11")
	equal(t, "closing the connection that does not sync", s.quick.Close(), nil)
	equal(t, "a claim", s.Commit(ctx, company.Write{Record: company.Record{Kind: "operation", Key: "op_1", Version: 1}}), nil)
	equal(t, "an intent and its outcome", errors.Join(s.Begin(r), s.Finish(r, action.Done, nil), s.Resolve(ctx, "op_2", action.Failed, "sam")), nil)
	equal(t, "a request", must(s.AddRequest(ctx, request("ada"))), true)
	equal(t, "the audit of what staff did", s.Audit(auth.Record{Event: "account.reset", ActorID: "staff:sam"}), nil)
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	server := postgrestest.Start(t)
	suite(t, func(*testing.T) string { return server.Database() })

	t.Run("ACommitWaitsForTheDiskWhateverTheDatabasesSetting", func(t *testing.T) {
		for set, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
			location := server.Database()
			s := open(t, location)
			must(s.exec(t.Context(), s.durable, "ALTER DATABASE "+s.dialect.name+" SET synchronous_commit = "+set))
			equal(t, "where it was "+set, setting(t, open(t, location).durable, "SHOW synchronous_commit"), want)
		}
	})
	t.Run("ListenersHearOfARestart", func(t *testing.T) {
		s, heard := open(t, server.Database()), make(chan string, 4)
		defer s.Listen(func(message string) { heard <- message })()
		server.Stop()
		equal(t, "a ping fails", s.Ping(t.Context()) != nil, true)
		server.Resume()
		equal(t, "the first notice", <-heard, "")
		equal(t, "notifying", s.Notify(t.Context(), "again"), nil)
		equal(t, "the next", <-heard, "again")
	})
}

// suite runs every test on the databases that fresh makes.
func suite(t *testing.T, fresh func(*testing.T) string) {
	// Two open at once, as replicas do that start together. SQLite has one process.
	pair := func(t *testing.T) (a, b *Store) {
		location := fresh(t)
		if !strings.Contains(location, "://") {
			a = open(t, location)
			return a, a
		}
		var both sync.WaitGroup
		both.Go(func() { a = open(t, location) })
		both.Go(func() { b = open(t, location) })
		both.Wait()
		return a, b
	}
	storetest.Run(t, func(t *testing.T) (company.Store, company.Store) { return pair(t) })
	for name, test := range map[string]func(t *testing.T, a, b *Store){
		"Accounts": accounts, "CountersNeverPassTheirLimit": counters, "AnOperationHasOneReceipt": receipts,
		"ARequestIsOpenOnce": requests, "RetentionSparesWhatWaitsForStaff": retention, "Certificates": certificates,
		"ASweepReachesEveryDigest": digests, "WritesThatShareACommitAreEachKept": shared,
	} {
		t.Run(name, func(t *testing.T) {
			a, b := pair(t)
			test(t, a, b)
		})
	}
	t.Run("ANewerSchemaIsRefused", func(t *testing.T) {
		location := fresh(t)
		s := open(t, location)
		must(s.exec(t.Context(), s.durable, "INSERT INTO satchel_migrations VALUES (999, 0)"))
		_, err := Open(t.Context(), location)
		equal(t, "it names the cure", err != nil && strings.Contains(err.Error(), "use a newer satchel"), true)
	})
}

func accounts(t *testing.T, a, b *Store) {
	ctx, password := t.Context(), NewPassword()
	equal(t, "adding", a.ChangePerson(ctx, Add, Customer, Name(" Ada@Example.com "), password), nil)
	equal(t, "adding again", problem.Is(b.ChangePerson(ctx, Add, Customer, "ada@example.com", password), problem.Conflict), true)
	equal(t, "a short password", problem.Is(a.ChangePerson(ctx, Add, Staff, "sam", "short"), problem.Invalid), true)
	equal(t, "a name with a NUL", problem.Is(a.ChangePerson(ctx, Add, Staff, "s\x00m", password), problem.Invalid), true)
	signIn := func(role Role, password string, lifetime time.Duration) string {
		return must(b.SignIn(ctx, role, "ada@example.com", password, lifetime))
	}
	equal(t, "a wrong password", signIn(Customer, password+"x", time.Hour), "")
	equal(t, "a customer's password for staff", signIn(Staff, password, time.Hour), "")
	equal(t, "an expired session", must(a.SignedIn(ctx, Customer, signIn(Customer, password, -time.Second))), "")
	token := signIn(Customer, password, time.Hour)
	equal(t, "the session", must(a.SignedIn(ctx, Customer, token)), "ada@example.com")
	equal(t, "the session as staff", must(a.SignedIn(ctx, Staff, token)), "")

	equal(t, "a new password", a.ChangePerson(ctx, Reset, Customer, "ada@example.com", "another long password"), nil)
	equal(t, "the session after it", must(b.SignedIn(ctx, Customer, token)), "")
	token = signIn(Customer, "another long password", time.Hour)
	equal(t, "accounts", len(must(b.People(ctx, Customer, "", 10))), 1)
	equal(t, "removing", a.ChangePerson(ctx, Remove, Customer, "ada@example.com", ""), nil)
	equal(t, "the session of a removed account", token != "" && must(b.SignedIn(ctx, Customer, token)) == "", true)
}

func counters(t *testing.T, a, b *Store) {
	ends := time.Now().Add(time.Hour)
	wide, narrow := Counter{"wide", ends, 1000}, Counter{"narrow", ends, 100}
	var admitted atomic.Int32
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			if must([]*Store{a, b}[i%2].Reserve(t.Context(), 30, wide, narrow)) {
				admitted.Add(1)
			}
		})
	}
	all.Wait()
	equal(t, "admitted", admitted.Load(), 3)
	equal(t, "what was refused was given back", must(a.Reserve(t.Context(), 910, wide)), true)
	equal(t, "one more", must(a.Reserve(t.Context(), 1, wide)), false)
	equal(t, "more than all, at first", must(a.Reserve(t.Context(), 11, Counter{"new", ends, 10})), false)
	narrow.Ends = ends.Add(time.Hour)
	equal(t, "the next period", must(a.Reserve(t.Context(), 100, narrow)), true)
}

func intent(operationID string) *action.Receipt {
	return &action.Receipt{ID: id.New("rcp"), Tool: "exchange", Arguments: jsontext.Value("{}"), Operation: &tool.Proposal{Operation: pap.Operation{ID: operationID}}}
}

func receipts(t *testing.T, a, b *Store) {
	ctx, r := t.Context(), intent("op_1")
	equal(t, "the intent", a.Begin(r), nil)
	equal(t, "a second is refused", b.Begin(intent("op_1")) != nil, true)
	equal(t, "until it ends", must(b.Receipt(ctx, "op_1")).Outcome, action.Unknown)
	equal(t, "its end", a.Finish(r, action.Done, tool.Quote("with \x00 in it")), nil)
	equal(t, "resolving what is known", b.Resolve(ctx, "op_1", action.Failed, "sam"), nil)
	equal(t, "the outcome", must(b.Receipt(ctx, "op_1")).Outcome, action.Done)

	equal(t, "resolving one that never began", a.Resolve(ctx, "op_2", action.Failed, "sam"), nil)
	equal(t, "it cannot begin afterwards", b.Begin(intent("op_2")) != nil, true)
	equal(t, "who resolved it", must(b.Receipt(ctx, "op_2")).ResolvedBy, "sam")
}

func request(account string) Request {
	return Request{ID: id.New("rcp"), Tool: "return", Account: account, Terms: jsontext.Value(`{"order":"1"}`)}
}

func requests(t *testing.T, a, b *Store) {
	ctx, r := t.Context(), request("ada")
	equal(t, "filed", must(a.AddRequest(ctx, r)), true)
	equal(t, "filed again", must(b.AddRequest(ctx, request("ada"))), false)
	equal(t, "another customer's", must(b.AddRequest(ctx, request("ben"))), true)
	other := request("ada")
	other.Subject = "another order"
	equal(t, "about something else", must(b.AddRequest(ctx, other)), true)
	equal(t, "closed", must(b.CloseRequest(ctx, r.ID, "sam")), true)
	equal(t, "closed again", must(a.CloseRequest(ctx, r.ID, "kim")), false)
	equal(t, "filed once closed", must(a.AddRequest(ctx, request("ada"))), true)
	equal(t, "open", len(must(a.Requests(ctx, true, ""))), 3)
	for _, open := range must(a.Requests(ctx, true, "")) {
		equal(t, "asked for before", !open.Earlier.IsZero(), open.Account == "ada" && open.ID != other.ID)
	}
	equal(t, "closed by", must(a.Requests(ctx, false, ""))[0].ClosedBy, "sam")
}

// shared holds the writers back, so that they gather in more than one batch.
func shared(t *testing.T, a, b *Store) {
	const callers = 2*maxBatch + 3
	var all sync.WaitGroup
	var firsts atomic.Int32
	a.calls.writing.Lock()
	a.sightings.writing.Lock()
	for i := range byte(callers) {
		all.Go(func() { equal(t, "auditing", a.Audit(auth.Record{Action: auth.Execute, ActorID: "ada"}), nil) })
		all.Go(func() {
			seen := must(a.Seen(t.Context(), time.Unix(1, 0), [16]byte{1, i}, [16]byte{2}))
			if equal(t, "a value of its own was seen", seen[0], false); !seen[1] {
				firsts.Add(1)
			}
		})
	}
	time.Sleep(20 * time.Millisecond) // without it the test is still right, and proves less
	a.calls.writing.Unlock()
	a.sightings.writing.Unlock()
	all.Wait()
	equal(t, "callers to whom the common value was new", firsts.Load(), 1)
	equal(t, "audit records", len(must(b.AuditRecords(t.Context(), ""))), callers)
}

func retention(t *testing.T, a, b *Store) {
	ctx, done, doubtful, closed := t.Context(), intent("op_done"), intent("op_unknown"), request("ben")
	equal(t, "writing", errors.Join(a.Begin(done), a.Finish(done, action.Done, nil), a.Begin(doubtful), a.Finish(doubtful, action.Unknown, nil), a.Audit(auth.Record{Event: "tool.executed", ActorID: "ada"})), nil)
	must(a.AddRequest(ctx, request("ada")))
	must(a.AddRequest(ctx, closed))
	must(a.CloseRequest(ctx, closed.ID, "sam"))
	left := func() [5]int {
		return [5]int{
			len(must(a.Receipt(ctx, "op_done")).Outcome), len(must(a.Receipt(ctx, "op_unknown")).Outcome),
			len(must(a.Requests(ctx, true, ""))), len(must(a.Requests(ctx, false, ""))), len(must(a.AuditRecords(ctx, ""))),
		}
	}
	equal(t, "forgetting older things", b.Forget(ctx, time.Now().Add(-time.Hour)), nil)
	equal(t, "left", left(), [5]int{len(action.Done), len(action.Unknown), 1, 1, 1})
	equal(t, "forgetting", b.Forget(ctx, time.Now().Add(time.Hour)), nil)
	equal(t, "left", left(), [5]int{0, len(action.Unknown), 1, 0, 0})
}

func digests(t *testing.T, a, b *Store) {
	last := [16]byte(bytes.Repeat([]byte{0xff}, 16))
	for range 2 {
		for _, digest := range [][16]byte{{}, {7, 0xff}, {8}, {0x80}, last} {
			equal(t, "seen before", must(a.Seen(t.Context(), time.Unix(1, 0), digest))[0], false)
		}
		equal(t, "sweeping", b.Sweep(t.Context(), time.Unix(2, 0)), nil)
	}
}

func certificates(t *testing.T, a, b *Store) {
	ctx := t.Context()
	equal(t, "putting twice", errors.Join(Certificates{a}.Put(ctx, "shop", []byte("old")), Certificates{a}.Put(ctx, "shop", []byte("new"))), nil)
	equal(t, "getting", string(must(Certificates{b}.Get(ctx, "shop"))), "new")
	equal(t, "deleting", Certificates{b}.Delete(ctx, "shop"), nil)
	_, err := Certificates{a}.Get(ctx, "shop")
	equal(t, "it is gone", err != nil, true)
}

func TestAFileThatIsNoDatabaseIsLeftAlone(t *testing.T) {
	t.Parallel()
	path, text := filepath.Join(t.TempDir(), "orders.csv"), strings.Repeat("order,email\n", 100)
	equal(t, "writing", os.WriteFile(path, []byte(text), 0o600), nil)
	_, err := Open(t.Context(), path)
	equal(t, "refused", problem.Is(err, problem.Storage), true)
	equal(t, "the file", string(must(os.ReadFile(path))), text)
}
