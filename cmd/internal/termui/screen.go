package termui

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

const (
	redrawInterval = 100 * time.Millisecond
	maxStatusLines = 10
)

// screen prints lines. On a terminal it keeps status lines below them. Its owner's lock guards it.
type screen struct {
	isLive   bool
	status   func() []string
	shown    []string
	writeErr error
	// isColoured holds stdout and stderr if they may have colours.
	isColoured map[*os.File]bool
}

func newScreen(lock sync.Locker, status func() []string) *screen {
	s := &screen{isLive: isTerminal(os.Stderr), status: status, isColoured: map[*os.File]bool{}}
	for _, file := range []*os.File{os.Stdout, os.Stderr} {
		s.isColoured[file] = TakesColour(file)
	}
	if s.isLive {
		go s.keepDrawing(lock)
	}
	return s
}

func (s *screen) print(to *os.File, c Colour, line string) {
	s.printText(to, c.Paint(line, s.isColoured[to]))
}

// printText is for a line that is already free of escape codes.
func (s *screen) printText(to *os.File, line string) {
	s.draw(nil)
	_, err := fmt.Fprintln(to, line)
	if err != nil && to == os.Stdout {
		s.writeErr = err
	}
}

func (s *screen) keepDrawing(lock sync.Locker) {
	for isLive := true; isLive; {
		time.Sleep(redrawInterval)
		lock.Lock()
		isLive = s.isLive
		if isLive {
			s.draw(s.fitted(s.status()))
		}
		lock.Unlock()
	}
}

// fitted keeps lines from wrapping or scrolling, after which they could not be erased.
func (s *screen) fitted(lines []string) []string {
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	room := max(min(maxStatusLines, height-2), 1)
	if len(lines) > room {
		lines = append(lines[:room-1], fmt.Sprintf("and %d more", len(lines)-room+1))
	}
	for i, line := range lines {
		lines[i] = ansi.Truncate(Printable(line), width-1, "…")
	}
	return lines
}

func (s *screen) draw(lines []string) {
	if slices.Equal(lines, s.shown) {
		return
	}
	var frame strings.Builder
	if len(s.shown) > 0 {
		frame.WriteString("\r" + ansi.CursorUp(len(s.shown)) + ansi.EraseScreenBelow)
	}
	for _, line := range lines {
		frame.WriteString(line + "\n")
	}
	fmt.Fprint(os.Stderr, frame.String())
	s.shown = lines
}

func (s *screen) stop() {
	s.draw(nil)
	s.isLive = false
}
