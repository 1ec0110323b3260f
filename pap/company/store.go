package company

import (
	"context"
	"errors"
	"time"
)

// Store holds all of a company's state, so that Servers which share one are
// replicas of each other. Package storetest checks an implementation.
//
// A Store needs no clock and knows nothing of the protocol. It keeps a record
// until Sweep removes it, and the Server ignores one that has expired. An event
// log is the records of one Index, written with consecutive Orders in the same
// Commit as the record that counts them.
type Store interface {
	// Get returns a record, or one whose Version is zero if there is none.
	Get(ctx context.Context, kind, key string) (Record, error)
	// Commit makes all of the writes, durably, or none. If the stored Version of
	// any is not its Previous, the error is ErrConflict. The writes name
	// different records and come sorted by Kind and Key, so that taking locks in
	// their order cannot deadlock.
	Commit(ctx context.Context, writes ...Write) error
	// List returns the records that a query selects.
	List(ctx context.Context, query Query) ([]Record, error)
	// Seen notes one or two one-time values, and reports of each whether it had
	// been noted. Of any number of calls with a value at once, one gets false.
	Seen(ctx context.Context, expires time.Time, digests ...[16]byte) ([]bool, error)
	// Sweep removes the records and one-time values that expired before a time.
	Sweep(ctx context.Context, before time.Time) error
	// Notify sends a message to the listeners of every replica. It is UTF-8
	// without NUL, of 1 to 4,000 bytes. Delivery is not promised.
	Notify(ctx context.Context, message string) error
	// Listen calls receive, which does not block, with each message sent after it
	// returns, and with "" whenever some may have been lost.
	Listen(receive func(message string)) (stop func())
}

// ErrConflict is Commit's error when a record is not as its writer last read it.
var ErrConflict = errors.New("the record was changed by another writer")

// Record is one stored value. Kind, Key and Index are printable ASCII of at
// most 256 bytes.
type Record struct {
	Kind, Key string
	// Version is chosen by the writer, and is never zero in a stored record.
	Version int64
	// Index and Order place the record in listings.
	Index string
	Order int64
	// Expires is in whole seconds. A record with the zero time is kept for good.
	Expires time.Time
	// Value is JSON, and comes back byte for byte.
	Value []byte
}

// Write stores a record, or removes it if its Version is zero.
type Write struct {
	Record
	// Previous is the Version that the record must have now; zero if it must not exist.
	Previous int64
}

// Query selects records of one Kind, sorted by Order and then by the bytes of Key.
type Query struct {
	Kind string
	// Index is the one that the records have, or "" for any.
	Index      string
	Descending bool
	// After, unless nil, leaves out the records up to and including that position.
	After *Position
	// Limit is the most to return, and is above zero.
	Limit int
}

// Position is a place in a listing.
type Position struct {
	Order int64
	Key   string
}
