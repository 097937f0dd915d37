package output

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/fedsync/fedsync/propagate"
)

const (
	redrawEvery  = 100 * time.Millisecond
	clearLine    = "\r\x1b[K"
	defaultWidth = 80
)

// Progress keeps one line of a terminal up to date while a call runs.
type Progress struct {
	verb     string
	clusters []string
	objects  int

	stop    chan struct{}
	drawing sync.WaitGroup

	mu     sync.Mutex
	seen   map[string]int
	failed int
}

// StartProgress starts the display for a number of objects in each of clusters.
// It shows nothing unless w is a terminal.
func StartProgress(w io.Writer, verb string, clusters []propagate.Cluster, objects int) *Progress {
	p := &Progress{verb: verb, objects: objects, stop: make(chan struct{}), seen: map[string]int{}}
	for _, cluster := range clusters {
		p.clusters = append(p.clusters, cluster.Name)
	}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.drawing.Go(func() { p.draw(file) })
	}
	return p
}

// Observe counts a result.
func (p *Progress) Observe(r propagate.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen[r.Cluster]++
	if r.Action == propagate.Failed {
		p.failed++
	}
}

// Stop erases the line. Call it once.
func (p *Progress) Stop() {
	close(p.stop)
	p.drawing.Wait()
}

func (p *Progress) draw(terminal *os.File) {
	start := time.Now()
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	for {
		select {
		case <-p.stop:
			fmt.Fprint(terminal, clearLine)
			return
		case <-ticker.C:
			width, _, err := term.GetSize(int(terminal.Fd()))
			if err != nil || width <= 0 {
				width = defaultWidth
			}
			// A line that wraps could not be erased.
			fmt.Fprintf(terminal, "%s%.*s", clearLine, width-1, p.line(time.Since(start)))
		}
	}
}

func (p *Progress) line(elapsed time.Duration) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var (
		done, total int
		waiting     []string
	)
	for _, name := range p.clusters {
		// Pruned copies are not in the input, so they can take the count past the total.
		done, total = done+p.seen[name], total+max(p.objects, p.seen[name])
		if p.seen[name] < p.objects {
			waiting = append(waiting, name)
		}
	}
	line := fmt.Sprintf("%s %d/%d, %s", p.verb, done, total, elapsed.Truncate(time.Second))
	if p.failed > 0 {
		line += fmt.Sprintf(", %d failed", p.failed)
	}
	if len(waiting) > 0 {
		line += ", waiting for " + oneLine(strings.Join(waiting, ", "))
	}
	return line
}
