package company_test

import (
	"testing"

	"github.com/satchel/satchel/pap/company"
	"github.com/satchel/satchel/pap/company/storetest"
)

func TestMemoryStore(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(*testing.T) (a, b company.Store) {
		store := company.NewMemoryStore()
		return store, store
	})
}
