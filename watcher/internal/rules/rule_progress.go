package detect

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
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
func progress(known jobMemory, seen *observation) (jobMemory, outcome) {
	if !known.Started || known.Verdict != nil {
		return known, outcome{}
	}
	ending := endingOf(seen)
	if ending != nil && seen.now.Before(awaitLastProgress(&known, seen, ending)) {
		return known, outcome{} // the verdict waits too, and sets the timer
	}
	var last state.ReportedProgress
	if known.Progress != nil {
		last = *known.Progress
	}
	found := finding{eventType: event.JobProgress}
	switch job, printed := seen.job, seen.history.Printed; {
	case printed != nil && printed.Progress != last.Progress:
		found.At, found.key, found.progress = printed.At, fmt.Sprintf("printed-%d", printed.At.UnixNano()), new(printed.Progress)
	case printed == nil && ending == nil && job.Completions != nil && *job.Completions > 1 && job.Succeeded > last.Most:
		found.key, found.progress = fmt.Sprintf("progress-%d", job.Succeeded), &event.Progress{Done: int64(job.Succeeded), Total: int64(*job.Completions)}
	default:
		return known, outcome{}
	}
	next := state.ReportedProgress{Progress: *found.progress, Most: max(last.Most, seen.job.Succeeded)}
	if !seen.ignored && ending == nil { // the last line cannot wait for its turn
		if earliest := last.ReportedAt.Add(progressInterval); seen.now.Before(earliest) {
			return known, outcome{recheckAt: earliest}
		}
		next.ReportedAt = seen.now
	}
	known.Progress = &next
	return known, report(found)
}
