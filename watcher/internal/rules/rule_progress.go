package rules

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	progressInterval = 5 * time.Second
	maxNoteBytes     = 200
)

var progressLine = regexp.MustCompile(`^\s*::progress::(\d{1,15})/(\d{1,15})(?:\s+(.*?))?\s*$`)

// ReadProgress parses a line such as "::progress::40/100 optional note".
func ReadProgress(line string) (event.Progress, bool) {
	if !strings.Contains(line, "::progress::") {
		return event.Progress{}, false
	}
	parts := progressLine.FindStringSubmatch(event.PlainText(line))
	if parts == nil {
		return event.Progress{}, false
	}
	done, _ := strconv.ParseInt(parts[1], 10, 64)
	total, _ := strconv.ParseInt(parts[2], 10, 64)
	return event.Progress{Done: done, Total: total, Note: scrub.Line(scrub.Output(parts[3]), maxNoteBytes)}, total > 0 && done <= total
}

// progress reports how far a Job has come: as it prints it, or else by its completions.
func progress(known Memory, seen *Observation) (Memory, outcome) {
	if !known.Started || known.Verdict != nil {
		return known, outcome{}
	}
	ending := seen.ending()
	if ending != nil && seen.Now.Before(awaitLastProgress(&known, seen, ending)) {
		return known, outcome{} // the verdict waits too, and sets the timer
	}
	var last state.ReportedProgress
	if known.Progress != nil {
		last = *known.Progress
	}
	found := Finding{Type: event.JobProgress}
	job, printed := seen.Job, seen.Pods.Printed
	countsCompletions := printed == nil && ending == nil && hasSeveralCompletions(job)
	switch {
	case printed != nil && printed.Progress != last.Progress:
		found.At, found.key, found.progress = printed.At, fmt.Sprintf("printed-%d", printed.At.UnixNano()), new(printed.Progress)
	case countsCompletions && job.Succeeded > last.Most:
		found.key, found.progress = fmt.Sprintf("progress-%d", job.Succeeded), completionsOf(job)
	default:
		return known, outcome{}
	}
	next := state.ReportedProgress{Progress: *found.progress, Most: max(last.Most, seen.Job.Succeeded)}
	if !seen.Ignored && ending == nil { // the last line cannot wait for its turn
		if earliest := last.ReportedAt.Add(progressInterval); seen.Now.Before(earliest) {
			return known, outcome{recheckAt: earliest}
		}
		next.ReportedAt = seen.Now
	}
	known.Progress = &next
	return known, report(found)
}

func hasSeveralCompletions(job *state.Job) bool {
	return job.Completions != nil && *job.Completions > 1
}

// completionsOf is nil for a Job with a single completion.
func completionsOf(job *state.Job) *event.Progress {
	if !hasSeveralCompletions(job) {
		return nil
	}
	return &event.Progress{Done: int64(job.Succeeded), Total: int64(*job.Completions)}
}

// printsProgress reports whether both the daemon and the Job have opted in.
func (s *Observation) printsProgress() bool {
	return s.Settings.ProgressFromLogs && s.Annotations.Progress == annotations.ProgressFromLogs && !s.Ignored && !s.isWorkload()
}

// awaitLastProgress returns until when a Job that has ended waits for its last progress line, which must come before its verdict.
func awaitLastProgress(known *Memory, seen *Observation, ending *state.Ending) time.Time {
	ranToItsEnd := ending.Outcome == event.OutcomeSucceeded || ending.Outcome == event.OutcomeFailed
	endedLongAgo := seen.Listed || seen.Vanished || known.foundEnded
	hasJustFinished := ranToItsEnd && !endedLongAgo
	mayStillRead := seen.printsProgress() && seen.seesPods() && seen.mayWait()
	if !hasJustFinished || !mayStillRead {
		return time.Time{}
	}
	hasMoreToRead := seen.podsAreBehind() || seen.Pods.Unread != nil
	if !hasMoreToRead || !known.mayWaitForCause(seen.Now) {
		return time.Time{}
	}
	return known.verdictDeadline
}
