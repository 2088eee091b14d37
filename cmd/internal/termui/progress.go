package termui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/sinks/console"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/jobwait"
)

const barWidth = 20

// ProgressView shows the Jobs that wait and submit follow. Results go to stdout, and progress to stderr.
type ProgressView struct {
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
	jobwait.JobState
	// addedAt stands in for the start of a Job that has none.
	addedAt time.Time
	isOver  bool
	code    int
	stuck   *event.Event
}

func (r *row) title() string {
	if r.Name == "" {
		return "A " + r.Type.Kind + " with those labels"
	}
	return r.Type.Kind + " " + r.Namespace + "/" + r.Name
}

// elapsed is how long the Job has run, which for one that began before the wait is longer than the wait.
func (r *row) elapsed() time.Duration {
	return max(time.Since(cmp.Or(r.StartedAt, r.addedAt)), 0).Truncate(time.Second)
}

// expects reports whether the row waits for a Job of that name. One for a selector has no name, and takes any.
func (r *row) expects(job jobwait.JobState) bool {
	return r.IsExpected && r.Type == job.Type && (r.Name == job.Name || r.Name == "")
}

func (r *row) stillThere() string {
	if r.Replaced {
		return "The old " + r.title() + " is still there: " + r.Doing
	}
	return r.title() + " is still there: " + r.Doing
}

var verdictCodes = map[event.Type]int{event.JobFailed: exit.Failed, event.JobAborted: exit.NotFound, event.JobLost: exit.NotFound}

// NewProgressView starts drawing if stderr is a terminal. Close stops it.
func NewProgressView(format string, forDeletion, failOnStuck bool) *ProgressView {
	v := &ProgressView{format: format, forDeletion: forDeletion, failOnStuck: failOnStuck, byUID: map[string]*row{}}
	v.screen = newScreen(&v.mu, v.statusLines)
	return v
}

// Update shows what has changed about one Job.
func (v *ProgressView) Update(state jobwait.JobState) {
	v.mu.Lock()
	defer v.mu.Unlock()
	r := v.rowOf(state)
	r.JobState = state
	switch {
	case state.IsExpected:
		r.Doing = "not created yet"
		v.screen.print(os.Stderr, Plain, r.title()+" is not there yet; waiting for it")
	case state.UID == "" && v.forDeletion:
		r.isOver = true
		v.screen.print(os.Stderr, Plain, r.title()+" is not there")
	case state.IsGone && state.Doing == "":
		r.isOver, r.code = true, exit.NotFound
		v.screen.print(os.Stderr, Yellow, r.title()+" was found neither in the cluster nor in the history; check its name, and that the token opens its namespace")
	case state.UID == "":
		r.isOver, r.code = true, exit.NotFound
		v.screen.print(os.Stderr, Yellow, r.title()+" was not found. If it is still to come, add --wait-for-creation; "+
			"if its TTL has deleted it, --server asks the history, and `jobherald submit` would have seen it end")
	case state.Event != nil:
		v.showEvent(r, state.Event)
	case state.IsGone:
		v.screen.print(os.Stderr, Plain, r.title()+" is not in the cluster: "+state.Doing)
	case state.Notable && v.awaitsDeletion(r):
		v.screen.print(os.Stderr, Plain, r.stillThere())
	case state.Notable:
		v.screen.print(os.Stderr, Plain, r.title()+" was "+state.Doing)
	}
}

// awaitsDeletion reports whether the wait is for the Job to be gone, and not for its verdict.
func (v *ProgressView) awaitsDeletion(r *row) bool { return r.Replaced || v.forDeletion }

// rowOf adds a row for a Job that has none. A new Job takes the place of the row that expected it.
func (v *ProgressView) rowOf(state jobwait.JobState) *row {
	r := v.byUID[state.UID]
	if r != nil {
		return r
	}
	r = &row{addedAt: time.Now()}
	if state.UID != "" {
		v.byUID[state.UID] = r
		v.rows = slices.DeleteFunc(v.rows, func(other *row) bool { return other.expects(state) })
	}
	v.rows = append(v.rows, r)
	return r
}

func (v *ProgressView) showEvent(r *row, e *event.Event) {
	isOnStatusLine := e.Type == event.JobProgress || e.Type == event.JobStarted
	switch {
	case r.Replaced:
		r.isOver = true
		v.screen.print(os.Stderr, Plain, "The old "+e.Data.Summary)
	case e.Type.IsVerdict() || e.Type == event.JobDeleted:
		r.isOver, r.code = true, verdictCodes[e.Type]
		v.printResult(r, e)
	case e.Type == event.JobStuck:
		r.stuck = e
		if !v.failOnStuck || len(v.rows) > 1 { // otherwise Close is about to print it as the result
			v.screen.print(os.Stderr, Yellow, e.Data.Summary)
		}
	case e.Type == event.JobUnstuck, e.Type == event.JobSuspended:
		r.stuck = nil
		v.screen.print(os.Stderr, Plain, e.Data.Summary)
	case v.screen.isLive && isOnStatusLine:
	default:
		v.screen.print(os.Stderr, Plain, e.Data.Summary)
	}
}

func (v *ProgressView) printResult(r *row, e *event.Event) {
	if v.format == FormatJSON {
		var line strings.Builder
		out, err := console.New(&line, FormatJSON)
		if err == nil && PrintEvent(context.Background(), out, *e) == nil {
			v.screen.printText(os.Stdout, strings.TrimSuffix(line.String(), "\n"))
		}
		return
	}
	colour := Red
	switch {
	case e.IsSuccess() && e.Data.Severity != event.SeverityWarning, e.Type == event.JobDeleted:
		colour = Green
	case e.Type == event.JobSucceeded:
		colour = Yellow
	}
	v.screen.print(os.Stdout, colour, e.Data.Summary)
	for _, line := range causeLines(e.Data, r.IsGone) {
		v.screen.print(os.Stdout, Plain, line)
	}
}

func causeLines(data event.Data, isGone bool) (lines []string) {
	add := func(name, text string) {
		for line := range strings.Lines(text) {
			lines = append(lines, fmt.Sprintf("  %-9s%s", name, strings.TrimSuffix(line, "\n")))
			name = ""
		}
	}
	add("result:", data.Result)
	cause := data.Cause
	if cause == nil {
		return lines
	}
	reasons := slices.DeleteFunc([]string{data.Reason, cause.Reason}, func(reason string) bool { return reason == "" || reason == "Error" })
	add("reason:", strings.Join(slices.Compact(reasons), ", "))
	add("pod:", cause.Pod)
	add("node:", cause.Node)
	if !strings.Contains(data.Summary, cause.Message) {
		add("message:", cause.Message)
	}
	add("hint:", cause.Hint)
	if cause.HasLog() && !isGone {
		add("log:", fmt.Sprintf("kubectl logs -n %s %s -c %s", data.Job.Namespace, cause.Pod, cause.Container))
	}
	return lines
}

// statusLines has one for each Job that is not over.
func (v *ProgressView) statusLines() (lines []string) {
	for _, r := range v.rows {
		if r.isOver {
			continue
		}
		line, doing := fmt.Sprintf("%s  %s", cmp.Or(r.Name, r.title()), r.elapsed()), r.Doing
		if p := r.Progress; p != nil {
			filled := int(min(p.Done, p.Total) * barWidth / p.Total)
			line += fmt.Sprintf("  [%s%s] %d/%d", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), p.Done, p.Total)
			doing = strings.TrimSpace(doing + "  " + p.Note)
		}
		lines = append(lines, line+"  "+doing)
	}
	return lines
}

// PrintOutput names the container on stderr whenever it changes, so that stdout holds just what was printed.
func (v *ProgressView) PrintOutput(pod, container, line string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	source := pod + " " + container
	if source != v.source {
		v.source = source
		v.screen.print(os.Stderr, Faint, "==> "+source+" <==")
	}
	out := os.Stdout
	if v.format == FormatJSON {
		out = os.Stderr
	}
	v.screen.printText(out, line)
}

// HandleWarningHeader shows the API server's warnings, such as those of an admission policy.
func (v *ProgressView) HandleWarningHeader(_ int, _, text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.screen.print(os.Stderr, Yellow, "Warning: "+text)
}

// Write takes the log's lines, which must not run into the status lines.
func (v *ProgressView) Write(line []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.screen.print(os.Stderr, Faint, strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// IsEmpty reports whether nothing is known of any Job yet.
func (v *ProgressView) IsEmpty() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.rows) == 0
}

// Close says what became of the Jobs that are not over, and returns the command's result. endedBy is why the wait ended early.
func (v *ProgressView) Close(endedBy error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.screen.stop()
	code, _ := exit.CodeOf(endedBy)
	isInterrupted := code == exit.Interrupted
	var left []error
	for _, r := range v.rows {
		switch {
		case r.isOver:
		case r.stuck != nil && v.failOnStuck:
			r.code = exit.Stuck
			v.printResult(r, r.stuck)
		case r.IsExpected:
			left = append(left, errors.New(r.title()+" has not been created"))
		case r.IsGone:
			left = append(left, errors.New(r.title()+" is not in the cluster: "+r.Doing))
		case v.awaitsDeletion(r):
			left = append(left, errors.New(r.stillThere()))
		default:
			left = append(left, fmt.Errorf("%s is left running (%s); to go on: jobherald wait -n %s %s/%s",
				r.title(), cmp.Or(r.Doing, "no news yet"), r.Namespace, strings.ToLower(r.Type.Kind), r.Name))
		}
		isLowest := r.code != 0 && (code == 0 || r.code < code)
		if isLowest && !isInterrupted {
			code = r.code
		}
	}
	if code == 0 {
		return exit.With(exit.Failed, v.screen.writeErr)
	}
	err := errors.Join(append([]error{endedBy}, left...)...)
	if err == nil {
		return exit.Silent(code)
	}
	return exit.With(code, err)
}
