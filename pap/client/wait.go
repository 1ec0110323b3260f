package client

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"
)

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// take takes a place in a channel that serves as a lock, which unlike a mutex can be given up on.
func take(ctx context.Context, places chan struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// backoff is the wait after that many failures in a row. It is a little
// uneven, so that agents that failed together do not return together.
func backoff(failures int, first, longest time.Duration) time.Duration {
	d := min(first<<min(max(failures-1, 0), 20), longest)
	return d - rand.N(d/5+1)
}

// freshness returns how long an answer may be reused (RFC 9111, 4.2), within bounds.
func freshness(h http.Header, least time.Duration) time.Duration {
	lifetime := 5 * time.Minute
	for directive := range strings.SplitSeq(strings.ToLower(strings.Join(h.Values("Cache-Control"), ",")), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(directive), "="); name {
		case "no-store", "no-cache":
			return least
		case "max-age":
			seconds, _ := strconv.ParseUint(strings.Trim(value, `"`), 10, 31) // what cannot be read is stale
			age, _ := strconv.ParseUint(h.Get("Age"), 10, 31)
			lifetime = time.Duration(seconds-min(age, seconds)) * time.Second
		}
	}
	return min(max(lifetime, least), time.Hour)
}
