package cmd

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

// colour is the parameter of a terminal's SGR code.
type colour string

const (
	plain  colour = ""
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

const (
	redrawInterval = 100 * time.Millisecond
	maxStatusLines = 10
	barWidth       = 20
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
		s.isColoured[file] = isTerminal(file) && os.Getenv("NO_COLOR") == ""
	}
	if s.isLive {
		go s.keepDrawing(lock)
	}
	return s
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// print writes one line, in which nothing can steer the terminal.
func (s *screen) print(to *os.File, c colour, line string) {
	if line = printable(line); c != plain && s.isColoured[to] {
		line = "\x1b[" + string(c) + "m" + line + ansi.ResetStyle
	}
	s.printText(to, line)
}

// printText is for a line that is already free of escape codes.
func (s *screen) printText(to *os.File, line string) {
	s.draw(nil)
	if _, err := fmt.Fprintln(to, line); err != nil && to == os.Stdout {
		s.writeErr = err
	}
}

func (s *screen) keepDrawing(lock sync.Locker) {
	for isLive := true; isLive; {
		time.Sleep(redrawInterval)
		lock.Lock()
		if isLive = s.isLive; isLive {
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
	if room := max(min(maxStatusLines, height-2), 1); len(lines) > room {
		lines = append(lines[:room-1], fmt.Sprintf("and %d more", len(lines)-room+1))
	}
	for i, line := range lines {
		lines[i] = ansi.Truncate(printable(line), width-1, "…")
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

// statusLines has one for each Job that is not over.
func (b *board) statusLines() (lines []string) {
	for _, r := range b.rows {
		if r.isOver {
			continue
		}
		line, doing := fmt.Sprintf("%s  %s", r.Name, time.Since(r.since).Truncate(time.Second)), r.Doing
		if p := r.Progress; p != nil {
			filled := int(min(p.Done, p.Total) * barWidth / p.Total)
			line += fmt.Sprintf("  [%s%s] %d/%d", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), p.Done, p.Total)
			doing = strings.TrimSpace(doing + "  " + p.Note)
		}
		lines = append(lines, line+"  "+doing)
	}
	return lines
}
