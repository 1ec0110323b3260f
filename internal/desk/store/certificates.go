package store

import (
	"context"

	"golang.org/x/crypto/acme/autocert"
)

// Certificates is an autocert.Cache. Replicas share it, so any of them can answer a challenge that another asked for.
type Certificates struct{ Store *Store }

// Get is that of autocert.Cache.
func (c Certificates) Get(ctx context.Context, name string) ([]byte, error) {
	data, err := first(ctx, c.Store, only[[]byte], "SELECT data FROM certificates WHERE name = $1", name)
	if err == nil && data == nil {
		err = autocert.ErrCacheMiss
	}
	return data, err
}

// Put is that of autocert.Cache.
func (c Certificates) Put(ctx context.Context, name string, data []byte) error {
	_, err := c.Store.exec(ctx, c.Store.durable, "INSERT INTO certificates (name, data) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET data = $2", name, data)
	return err
}

// Delete is that of autocert.Cache.
func (c Certificates) Delete(ctx context.Context, name string) error {
	_, err := c.Store.exec(ctx, c.Store.durable, "DELETE FROM certificates WHERE name = $1", name)
	return err
}
