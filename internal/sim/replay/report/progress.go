package report

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const barWidth = 30

// Progress shows how far the slowest of several replays has come, once they have taken a while:
// a bar on a terminal, and otherwise a line now and then. It is safe for concurrent use.
type Progress struct {
	w        io.Writer
	now      func() time.Time
	terminal bool

	mu    sync.Mutex
	done  []float64
	next  time.Time
	drawn bool
}

// NewProgress returns a bar for so many replays, which begin now.
func NewProgress(w io.Writer, replays int, now func() time.Time) *Progress {
	file, isFile := w.(*os.File)
	p := &Progress{w: w, now: now, terminal: isFile && term.IsTerminal(int(file.Fd())), done: make([]float64, replays)}
	p.next = now().Add(max(time.Second, p.period()))
	return p
}

func (p *Progress) period() time.Duration {
	if p.terminal {
		return 100 * time.Millisecond
	}
	return 10 * time.Second
}

// Set tells the share that one replay has done.
func (p *Progress) Set(replay int, done float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done[replay] = min(done, 1)
	now := p.now()
	if now.Before(p.next) {
		return
	}
	p.next, p.drawn = now.Add(p.period()), true
	least := slices.Min(p.done)
	filled := int(least * barWidth)
	bar := fmt.Sprintf("simulating [%s%s] %3d%%", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), int(100*least))
	if p.terminal {
		fmt.Fprint(p.w, "\r"+bar)
	} else {
		fmt.Fprintln(p.w, bar)
	}
}

// Clear takes the bar off the terminal.
func (p *Progress) Clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.terminal && p.drawn {
		fmt.Fprint(p.w, "\r\x1b[K")
	}
}
