package search

import "context"

// manyFiles is how many make a search that must look at them all, or index them, keep its caller waiting.
const manyFiles = 1000

// Prepare does beforehand what would delay a search of a large Memory: at
// once, and after each call of Outdated. It returns when ctx ends.
func (x *Index) Prepare(ctx context.Context) {
	for {
		if x.holdsMany(ctx) {
			x.catchUp(ctx)
		}
		select {
		case <-x.outdated:
		case <-ctx.Done():
			return
		}
	}
}

// Outdated says that the next search may have much to do, as after an import.
func (x *Index) Outdated() {
	select {
	case x.outdated <- struct{}{}:
	default:
	}
}

func (x *Index) holdsMany(ctx context.Context) bool {
	found := 0
	for dirs := []string{""}; len(dirs) > 0 && found < manyFiles && ctx.Err() == nil; {
		l := x.list(dirs[0])
		dirs, found = append(dirs[1:], l.dirs...), found+len(l.files)
	}
	return found >= manyFiles
}

// catchUp reports nothing, since the next search does what is left and says why it cannot.
func (x *Index) catchUp(ctx context.Context) {
	if x.enter(ctx) != nil {
		return
	}
	defer x.leave()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-x.giveWay:
			stop()
		case <-ctx.Done():
		}
	}()
	if withheld, err := x.config.Withheld(); err == nil {
		_ = x.use(func() error { return x.update(ctx, withheld) })
	}
}

// interrupt takes the turn. It waits for a search, but not for the end of what Prepare is doing.
func (x *Index) interrupt() {
	for {
		select {
		case x.turn <- struct{}{}:
			return
		case x.giveWay <- struct{}{}:
		}
	}
}
