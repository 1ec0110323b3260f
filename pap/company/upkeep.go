package company

import (
	"context"
	"time"

	"github.com/satchel/satchel/pap"
)

// lease is a claim on work, which its holder renews while it lives.
type lease struct {
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"`
}

func (t *transaction) lease(holder string) lease {
	return lease{Holder: holder, Until: t.now.Add(t.s.config.Lease)}
}

// renewing calls renew three times in a lease, until stop is called.
func (s *Server) renewing(ctx context.Context, renew func(t *transaction) error) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for tick := time.Tick(s.config.Lease / 3); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				_ = s.transact(ctx, renew) // a failure is logged, and the next tick tries again
			}
		}
	}()
	return func() { cancel(); <-done }
}

// sweepIfDue rides on requests, so that an idle Server does nothing.
func (s *Server) sweepIfDue() {
	now, last := s.config.Now(), s.sweptAt.Load()
	if now.Unix()-last >= 60 && s.sweptAt.CompareAndSwap(last, now.Unix()) {
		s.background(func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			s.report(s.store.Sweep(ctx, now.Add(-pap.Leeway))) // another replica's clock may be behind ours
			s.report(s.abandonLapsed(ctx))
		})
	}
}
