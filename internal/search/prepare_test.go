package search

import (
	"fmt"
	"os"
	"testing"
	"testing/synctest"
)

// preparing runs Prepare over some pages, and calls reading for each that is read.
func preparing(t *testing.T, pages int, reading func()) *rig {
	r := newRig(t, true)
	r.config.HTML = func(page []byte) (string, error) {
		reading()
		return string(page), nil
	}
	for n := range pages {
		r.write(fmt.Sprintf("files/%d/%d.html", n%7, n), fmt.Sprint("page", n))
	}
	go r.Prepare(t.Context())
	return r
}

func TestOnlyALargeMemoryIsIndexedBeforeItIsSearched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		read := 0
		r := preparing(t, manyFiles-1, func() { read++ })
		synctest.Wait()
		if _, err := os.Stat(storeDir(r.config.Memory)); err == nil || read > 0 {
			t.Fatalf("a small Memory has an index, for which %d pages were read", read)
		}
		r.write("files/last.html", "wombat")
		r.Outdated()
		synctest.Wait()
		if read != manyFiles || !r.cached("wombat") {
			t.Fatalf("%d pages of %d were read", read, manyFiles)
		}
		r.finds("wombat", "files/last.html")
	})
}

func TestAPurgeDoesNotWaitForIndexingThatNobodyAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		read, begun, resume := 0, make(chan struct{}), make(chan struct{})
		r := preparing(t, manyFiles+1, func() {
			if read++; read == 1 {
				close(begun)
				<-resume
			}
		})
		<-begun
		readByThen := make(chan int, 1)
		go func() {
			if err := r.Forget([]string{"files/0/700.html"}, func() error {
				readByThen <- read
				return os.Remove(r.at("files/0/700.html"))
			}); err != nil {
				t.Error(err)
			}
		}()
		synctest.Wait()
		close(resume)
		if n := <-readByThen; n > 2 { // the purge reads the first again, since it is new
			t.Errorf("the purge waited for %d pages", n)
		}
		synctest.Wait()
		if !r.cached("page701") || !r.cached("page699") || r.cached("page700") {
			t.Error("the index does not have all but the purged page")
		}
	})
}
