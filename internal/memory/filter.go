package memory

import (
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Filter returns, in order, the names that pass a test. It is for tests that read files, and runs them on all cores.
func Filter(names []string, passes func(name string) (bool, error)) (passed []string, err error) {
	verdicts := make([]bool, len(names))
	var testing errgroup.Group
	cores := runtime.GOMAXPROCS(0)
	for first := range cores {
		testing.Go(func() (err error) {
			for i := first; i < len(names) && err == nil; i += cores {
				verdicts[i], err = passes(names[i])
			}
			return err
		})
	}
	err = testing.Wait()
	for i, name := range names {
		if verdicts[i] {
			passed = append(passed, name)
		}
	}
	return passed, err
}
