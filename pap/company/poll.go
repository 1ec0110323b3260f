package company

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/pap"
)

// The end of a turn is no event. An agent that got the last message with working
// still true, and reads again just after the end, would wait for nothing. So a
// poll with news lingers a moment for the end, and one that starts just after it is short.
const (
	maxWait   = time.Minute
	linger    = 50 * time.Millisecond
	justAfter = 2 * time.Second
)

// readWait returns a request's wait (8.5), or -1 if it has none.
func readWait(r *http.Request) (time.Duration, error) {
	values, given := r.URL.Query()["wait"]
	if !given {
		return -1, nil
	}
	if values[0] == "" || strings.Trim(values[0], "0123456789") != "" {
		return 0, badRequest(pap.InvalidRequest, "wait must be a whole number of seconds")
	}
	seconds, _ := strconv.ParseUint(values[0], 10, 16) // too large a number gives the largest
	return min(time.Duration(seconds)*time.Second, maxWait), nil
}

// poll answers with a page, once there is news, the company stops working, or wait is over.
func (s *Server) poll(w http.ResponseWriter, r *reader, wait time.Duration, status int) error {
	accepted := status != http.StatusOK
	if wait > 0 {
		if stop, err := r.watch(); err == nil {
			defer stop()
		} else if wait = 0; !accepted { // a 429 would say that the request was not taken
			return err
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(wait + writeTimeout)) // without deadlines there is none to extend
	}
	page, err := r.page()
	if err != nil {
		return err
	}
	if left := justAfter - s.config.Now().Sub(r.rested); !r.rested.IsZero() && left > 0 && !page.Working {
		wait = min(wait, left)
	}
	timer, end := time.NewTimer(0), time.Now().Add(wait)
	defer timer.Stop()
	for alive := true; alive && time.Now().Before(end); {
		news := hasNews(page, accepted)
		if page.HasMore || !page.Working && (news || accepted) {
			break
		}
		if news && time.Until(end) > linger {
			end = time.Now().Add(linger)
		}
		timer.Reset(min(time.Until(end), r.patience(page.Working)))
		var stale bool
		if stale, alive = r.sleep(timer); !stale {
			continue
		}
		worked := page.Working
		if page, err = r.page(); err != nil {
			return err
		}
		alive = page.Working || !worked
	}
	WriteJSON(w, status, page)
	return nil
}

// hasNews reports whether a page is worth returning. A POST waits for the
// reply, so the agent's own messages are no news to it.
func hasNews(page *pap.Events, posted bool) bool {
	if n := len(page.Events); posted && n > 0 {
		last := page.Events[n-1].Message
		return last == nil || last.Role != pap.RoleUser
	}
	return len(page.Events) > 0
}
