package client_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/pap"
	"github.com/satchel/satchel/pap/client"
)

func TestSection5_6RetryAfterHoldsEveryRequest(t *testing.T) {
	staged(t, func(s *stage) {
		var told time.Time
		manners := &client.Manners{OnHold: func(until time.Time) { told = until }}
		s.config.Manners = manners
		s.restart().next(orderURL, says(503, "", "Retry-After", "60"))
		s.order()
		equal(s.t, "the hold", time.Until(told), time.Minute)

		s.signedIn("read") // another account
		d := s.discovery()
		d.Manners = manners
		for _, err := range []error{
			errorOf(s.api().RoundTrip(s.request(http.MethodGet, orderURL))), errorOf(s.client.Tasks(s.t.Context())), errorOf(d.Refresh(s.t.Context())),
			errorOf(s.client.Start(s.t.Context(), "", "", hello)), errorOf(s.client.StartDeviceSignIn(s.t.Context(), nil)), s.client.SignOut(s.t.Context()),
			errorOf(s.client.Pages().RoundTrip(s.request(http.MethodGet, shopOrigin+"/help"))),
		} {
			is(s.t, err, client.ErrHeld)
		}
		equal(s.t, "requests", len(s.requests), 0)

		time.Sleep(55 * time.Second)
		equal(s.t, "a short wait is sat out", s.order().at.Equal(told), true)
		equal(s.t, "a shorter hold counts", manners.Hold(told.Add(-time.Second)), false)

		s.next(orderURL, says(429, "", "Retry-After", "1800000000"))
		s.order()
		equal(s.t, "the longest hold", time.Until(told), 24*time.Hour)
	})
}

func TestCallsInFlightAreCapped(t *testing.T) {
	staged(t, func(s *stage) {
		s.config.Manners = &client.Manners{InFlight: 2}
		v, answer := s.restart().start(), make(chan struct{})
		s.next(orderURL, slices.Repeat([]http.HandlerFunc{func(http.ResponseWriter, *http.Request) { <-answer }}, 5)...)
		var calls sync.WaitGroup
		for range 5 {
			calls.Go(func() { must(s.api().RoundTrip(s.request(http.MethodPost, orderURL))) })
		}
		synctest.Wait()
		equal(s.t, "in flight", len(s.seen(orderURL)), 2)
		s.next(eventsURL, page("", ""))
		fails(s.t, v.Read(s.t.Context(), 0, new(transcript).add), "") // reads wait for no turn

		time.Sleep(2 * time.Minute)
		close(answer)
		calls.Wait()
		equal(s.t, "a request is signed when its turn comes", s.last(orderURL).claim("iat"), any(float64(time.Now().Unix())))
	})
}

func TestOpenConversationsAreCapped(t *testing.T) {
	staged(t, func(s *stage) {
		s.config.Manners = &client.Manners{Conversations: 2}
		first := s.restart().start()
		must(s.client.Resume(first.Place())) // the same one
		s.next(talkURL, refuses(pap.InvalidRequest), says(201, `{"conversation_id":"c2"}`))
		start := func() error { return errorOf(s.client.Start(s.t.Context(), "", "", hello)) }
		fails(s.t, start(), pap.InvalidRequest)
		fails(s.t, start(), "")
		is(s.t, start(), client.ErrTooManyConversations)
		equal(s.t, "starts sent", len(s.seen(talkURL)), 3)

		s.next(talkURL+"/c1/close", accepted)
		fails(s.t, first.Close(s.t.Context(), ""), "")
		s.start()
	})
}

func TestAClockThatIsOffIsReportedOnce(t *testing.T) {
	staged(t, func(s *stage) {
		var told []time.Duration
		s.config.Manners = &client.Manners{OnClock: func(offset time.Duration) { told = append(told, offset) }}
		s.restart()
		dated := func(offset time.Duration, more ...string) {
			s.next(orderURL, func(w http.ResponseWriter, r *http.Request) {
				says(200, "", append(more, "Date", time.Now().Add(offset).UTC().Format(http.TimeFormat))...)(w, r)
				time.Sleep(time.Duration(len(more)) * time.Minute)
			})
			s.order()
		}
		for _, seconds := range []int{29, -29, 45, 46, 0, -40, 0} {
			dated(time.Duration(seconds) * time.Second)
		}
		dated(-time.Hour, "Age", "3600")
		dated(0, "Slow", "answer")
		equal(s.t, "offsets", fmt.Sprint(told), "[45s -40s]")
	})
}
