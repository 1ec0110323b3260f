package e2e

import (
	"archive/zip"
	"bufio"
	"compress/flate"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/importer"
)

var importMB = flag.Int("import-mb", 0, "import a generated export of this many megabytes, and measure it")

// writeLargeExport writes a ChatGPT export whose conversations have 40 messages and a regenerated answer.
func writeLargeExport(name string, size int) (conversations int) {
	f := must(os.Create(name))
	defer f.Close()
	z := zip.NewWriter(f)
	z.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	w, random := bufio.NewWriter(must(z.Create("conversations.json"))), rand.New(rand.NewPCG(1, 2))
	var words strings.Builder
	for words.Len() < 1<<20 {
		fmt.Fprintf(&words, "w%x ", random.IntN(5000))
	}
	metadata := `,"create_time":1700000001.25,"status":"finished_successfully","weight":1.0,"recipient":"all","metadata":{"model_slug":"m","finish_details":{"type":"stop"}}`
	for written, comma := 0, "["; written < size; conversations, comma = conversations+1, "," {
		nodes := []string{gptNode("again", "0", "assistant", "Another answer.", metadata)}
		for i := range 40 {
			text := words.String()[random.IntN(1<<19):][:100+random.IntN(4000)]
			nodes = append(nodes, gptNode(fmt.Sprint(i), fmt.Sprint(i-1), []string{"user", "assistant"}[i%2], text, metadata))
		}
		written += must(w.WriteString(comma + gptChat(fmt.Sprint(conversations), "39", nodes...)))
	}
	must(w.WriteString("]"))
	must(0, w.Flush())
	must(0, z.Close())
	return conversations
}

func TestALargeExportStaysUnder200MiB(t *testing.T) {
	if *importMB == 0 {
		t.Skip("a measurement; run it with -import-mb=1000")
	}
	o := newOwner(t, nil)
	n := writeLargeExport(filepath.Join(o.home, "export.zip"), *importMB*1e6)
	for _, want := range []importer.Added{{Conversations: n, Branches: n, Messages: 41 * n}, {}} {
		started := time.Now()
		p := o.start("--json", "import", "chatgpt", "export.zip")
		<-p.ended
		equal(t, "added", decode[importer.Report](t, p.exits(0).stdout.String()).Added, want)
		used := p.cmd.ProcessState
		peak := used.SysUsage().(*syscall.Rusage).Maxrss >> 10
		t.Logf("%+v: peak %d MiB, %v of CPU, %v in all", want, peak, used.UserTime()+used.SystemTime(), time.Since(started))
		equal(t, "under 200 MiB", peak < 200, true)
	}
}
