package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobherald/jobherald/sinks/console"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/event"
)

const barWidth = 20

// board shows the Jobs that wait and submit follow. How each ended goes to stdout, and the way there to stderr.
type board struct {
	format                   string
	forDeletion, failOnStuck bool

	mu     sync.Mutex
	screen *screen
	rows   []*row
	byUID  map[string]*row
	// source is the container whose output came last.
	source string
}

type row struct {
	watcher.JobState
	since  time.Time
	isOver bool
	code   int
	stuck  *event.Event
}

func (r *row) title() string { return "Job " + r.Namespace + "/" + r.Name }

func (r *row) stillThere() string {
	if r.Replaced {
		return "The old " + r.title() + " is still there: " + r.Doing
	}
	return r.title() + " is still there: " + r.Doing
}

var verdictCodes = map[event.Type]int{event.JobFailed: exitFailed, event.JobAborted: exitNotFound, event.JobLost: exitNotFound}

func newBoard(format string, forDeletion, failOnStuck bool) *board {
	b := &board{format: format, forDeletion: forDeletion, failOnStuck: failOnStuck, byUID: map[string]*row{}}
	b.screen = newScreen(&b.mu, b.statusLines)
	return b
}

func (b *board) update(state watcher.JobState) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.byUID[state.UID]
	if r == nil || state.UID == "" {
		r = &row{since: time.Now()}
		b.rows, b.byUID[state.UID] = append(b.rows, r), r
	}
	switch r.JobState = state; {
	case state.UID == "" && b.forDeletion:
		r.isOver = true
		b.screen.print(os.Stderr, plain, r.title()+" is not there")
	case state.UID == "":
		r.isOver, r.code = true, exitNotFound
		b.screen.print(os.Stderr, yellow, r.title()+" was not found; if its TTL has deleted it, `jobherald submit` would have seen it end")
	case state.Event != nil:
		b.hear(r, state.Event)
	case state.Notable && (state.Replaced || b.forDeletion):
		b.screen.print(os.Stderr, plain, r.stillThere())
	case state.Notable:
		b.screen.print(os.Stderr, plain, r.title()+" was "+state.Doing)
	}
}

func (b *board) hear(r *row, e *event.Event) {
	switch {
	case r.Replaced:
		r.isOver = true
		b.screen.print(os.Stderr, plain, "The old "+e.Data.Summary)
	case e.Type.IsVerdict() || e.Type == event.JobDeleted:
		r.isOver, r.code = true, verdictCodes[e.Type]
		b.printEnd(e)
	case e.Type == event.JobStuck:
		if r.stuck = e; !b.failOnStuck || len(b.rows) > 1 { // or else it is about to be the result
			b.screen.print(os.Stderr, yellow, e.Data.Summary)
		}
	case e.Type == event.JobUnstuck, e.Type == event.JobSuspended:
		r.stuck = nil
		b.screen.print(os.Stderr, plain, e.Data.Summary)
	case b.screen.isLive && (e.Type == event.JobProgress || e.Type == event.JobStarted): // the status line shows it
	default:
		b.screen.print(os.Stderr, plain, e.Data.Summary)
	}
}

func (b *board) printEnd(e *event.Event) {
	if b.format == formatJSON {
		var line strings.Builder
		if out, err := console.New(&line, formatJSON); err == nil && printEvent(context.Background(), out, *e) == nil {
			b.screen.printText(os.Stdout, strings.TrimSuffix(line.String(), "\n"))
		}
		return
	}
	colour := red
	if e.Type == event.JobSucceeded || e.Type == event.JobDeleted {
		colour = green
	}
	b.screen.print(os.Stdout, colour, e.Data.Summary)
	for _, line := range causeLines(e.Data) {
		b.screen.print(os.Stdout, plain, line)
	}
}

func causeLines(data event.Data) (lines []string) {
	add := func(name, text string) {
		for line := range strings.Lines(text) {
			lines = append(lines, fmt.Sprintf("  %-9s%s", name, strings.TrimSuffix(line, "\n")))
			name = ""
		}
	}
	cause := data.Cause
	if cause == nil {
		return nil
	}
	reasons := slices.DeleteFunc([]string{data.Reason, cause.Reason}, func(reason string) bool { return reason == "" || reason == "Error" })
	add("reason:", strings.Join(slices.Compact(reasons), ", "))
	add("pod:", cause.Pod)
	add("node:", cause.Node)
	if !strings.Contains(data.Summary, cause.Message) {
		add("message:", cause.Message)
	}
	add("hint:", cause.Hint)
	// The Job controller deletes a Pod that it had to stop, and one that restarted in place.
	if cause.ExitCode != nil && data.Job.Restarts == 0 {
		add("log:", fmt.Sprintf("kubectl logs -n %s %s -c %s", data.Job.Namespace, cause.Pod, cause.Container))
	}
	return lines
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

// printOutput names the container on stderr whenever it changes, so that stdout holds just what was printed.
func (b *board) printOutput(pod, container, line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if source := pod + " " + container; source != b.source {
		b.source = source
		b.screen.print(os.Stderr, faint, "==> "+source+" <==")
	}
	out := os.Stdout
	if b.format == formatJSON {
		out = os.Stderr
	}
	b.screen.printText(out, line)
}

// HandleWarningHeader shows the API server's warnings, such as those of an admission policy.
func (b *board) HandleWarningHeader(_ int, _, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.screen.print(os.Stderr, yellow, "Warning: "+text)
}

// Write takes the log's lines, which must not run into the status lines.
func (b *board) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.screen.print(os.Stderr, faint, strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

func (b *board) logger() *slog.Logger { return useLogger(slog.NewTextHandler(b, nil)) }

func (b *board) isEmpty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.rows) == 0
}

// close says what became of the Jobs that are not over, and returns the command's result. cutShort is why the wait ended early.
func (b *board) close(cutShort error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.screen.stop()
	code, _ := exitCodeOf(cutShort)
	isInterrupted := code == exitInterrupted
	var left []error
	for _, r := range b.rows {
		switch {
		case r.isOver:
		case r.stuck != nil && b.failOnStuck:
			r.code = exitStuck
			b.printEnd(r.stuck)
		case r.Replaced || b.forDeletion:
			left = append(left, errors.New(r.stillThere()))
		default:
			left = append(left, fmt.Errorf("%s is left running (%s); to go on: jobherald wait -n %s job/%s",
				r.title(), cmp.Or(r.Doing, "no news yet"), r.Namespace, r.Name))
		}
		if r.code != 0 && !isInterrupted && (code == 0 || r.code < code) {
			code = r.code
		}
	}
	if code == 0 {
		return exitWith(exitFailed, b.screen.writeErr)
	}
	return exitError{cmp.Or(errors.Join(append([]error{cutShort}, left...)...), errSaid), code}
}
