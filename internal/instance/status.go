package instance

import (
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/internal/instance/platform"
	"github.com/satchel/satchel/internal/instance/target"
	"github.com/satchel/satchel/internal/problem"
)

// The states of an instance, besides those of package platform.
const (
	Starting    = "starting"
	Retiring    = "retiring"
	NotLaunched = "not_launched"
	// Incomplete is after a spawn or a retire that was cut short.
	Incomplete = "incomplete"
	Damaged    = "damaged"
	// Elsewhere has its home on the machine that the Memory came from.
	Elsewhere = "elsewhere"
)

// Status is an instance as it is now.
type Status struct {
	Description
	platform.State
	Home string `json:"home"`
	// Work is "" if it has no target.
	Work string `json:"work"`
}

// known returns the name of every instance, with any that has a home and no record.
func (s *Instances) known(m machine) ([]string, error) {
	names, err := s.names(recordsDir)
	return slices.Compact(slices.Sorted(slices.Values(append(names, m.names()...)))), err
}

// List returns every instance.
func (s *Instances) List() ([]Status, error) {
	m := s.machine()
	names, err := s.known(m)
	all, shares := make([]Status, len(names)), min(runtime.GOMAXPROCS(0), 1+len(names)/16)
	var looking sync.WaitGroup
	for share := range shares {
		looking.Go(func() {
			for i := share; i < len(names); i += shares {
				all[i], _ = s.status(m, names[i]) // one that has just retired has no name
			}
		})
	}
	looking.Wait()
	all = slices.DeleteFunc(all, func(s Status) bool { return s.Name == "" })
	slices.SortStableFunc(all, func(a, b Status) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return all, err
}

// Status returns one instance.
func (s *Instances) Status(name string) (Status, error) { return s.status(s.machine(), name) }

// status looks twice before it says that something is wrong. It waits for no lock,
// so a spawn, a start or a retire can come between the files that one look reads.
func (s *Instances) status(m machine, name string) (Status, error) {
	status, err := s.look(m, name)
	if state := status.State.State; state == Incomplete || state == Damaged || state == Elsewhere || status.Detail == platform.Killed {
		return s.look(m, name)
	}
	return status, err
}

func (s *Instances) look(m machine, name string) (Status, error) {
	r, err := s.read(name)
	if problem.Is(err, problem.NotFound) && !m.has(name) {
		return Status{}, err
	}
	status := Status{Description: r.Description, Home: m.home(name), Work: target.Site{Target: r.Target, Home: m.home(name)}.Work()}
	change, changing := s.underWay.Load(name)
	switch retire := "; `satchel retire " + name + "` saves what it holds, and removes it"; {
	case err != nil:
		status.State = platform.State{State: Damaged, Detail: recordFile(name) + " is missing or damaged" + retire}
		if m.post(name).Keeper() != 0 {
			status.Detail = "it is still running, but " + status.Detail
		}
	case changing:
		status.State.State = change.(string)
	case r.Phase != ready:
		status.State = platform.State{State: Incomplete, Detail: "its " + map[bool]string{true: "spawn", false: "retire"}[r.Phase == spawning] + " has not finished" + retire}
	case !exists(status.Home) && m.post(name).Keeper() == 0:
		status.State = platform.State{State: Elsewhere, Detail: "its home is on another machine, or was deleted"}
		if saved := s.at(m, r).carried(); len(saved) > 0 {
			status.Detail += "; a move saved " + strings.Join(saved, ", ")
		}
	default:
		if status.State = s.handle(m, r).observe(); status.State.State == "" {
			status.State.State = NotLaunched
		}
	}
	return status, nil
}

func (m machine) has(name string) bool {
	return validName(name) && (exists(m.home(name)) || exists(string(m.post(name))))
}

// Busy reports whether a harness is alive, and so needs the Gateway, or a harvest is under way.
func (s *Instances) Busy() bool {
	m := s.machine()
	return s.draining.Load() || slices.ContainsFunc(m.names(), func(name string) bool { return m.post(name).Keeper() != 0 })
}
