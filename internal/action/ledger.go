package action

import (
	"log/slog"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/satchel/satchel/internal/auth"
	"github.com/satchel/satchel/internal/tool"
)

// Ledger is where calls are written down: the files of a Memory, or a company's database.
type Ledger interface {
	// Begin makes an intent durable. Until Finish, its outcome reads as Unknown.
	Begin(*Receipt) error
	Finish(r *Receipt, outcome string, result jsontext.Value) error
	Audit(auth.Record) error
}

// performer is the end of every call's path, whoever allowed it: it runs the
// tool, tells done from failed from unknown, and writes that down.
type performer struct {
	ledger Ledger
	redact func(string) string
	log    *slog.Logger
	// resolving says who settles an unknown outcome, with %s for its receipt.
	resolving string
	// attendant is Actions.attend, or nil where there is no owner.
	attendant func(*call, *tool.Call) (done func())
}

// files is the Ledger of a Memory.
type files struct{ receipts *Receipts }

func (f files) Begin(r *Receipt) error { return f.receipts.begin(r) }

func (f files) Finish(r *Receipt, outcome string, result jsontext.Value) error {
	return f.receipts.finish(r, outcome, result, "")
}

func (f files) Audit(r auth.Record) error { return f.receipts.audit.Report(r) }
