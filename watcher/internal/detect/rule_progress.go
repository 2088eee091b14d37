package detect

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

const (
	progressInterval = 5 * time.Second
	maxNoteBytes     = 200
)

// Progressed is the last progress that was reported.
type Progressed struct {
	event.Progress
	ToldAt time.Time `json:"toldAt"`
	// Most is the most completions so far. The count can fall, when an Indexed Job is scaled down.
	Most int32 `json:"most,omitempty"`
}

// Printed is a progress line, and the time that the container runtime gave it.
type Printed struct {
	event.Progress
	At time.Time `json:"at"`
}

var progressLine = regexp.MustCompile(`^\s*::progress::(\d{1,15})/(\d{1,15})(?:\s+(.*?))?\s*$`)

// ReadProgress parses a line such as "::progress::40/100 optional note".
func ReadProgress(line string) (event.Progress, bool) {
	if !strings.Contains(line, "::progress::") {
		return event.Progress{}, false
	}
	parts := progressLine.FindStringSubmatch(scrub.Plain(line))
	if parts == nil {
		return event.Progress{}, false
	}
	done, _ := strconv.ParseInt(parts[1], 10, 64)
	total, _ := strconv.ParseInt(parts[2], 10, 64)
	return event.Progress{Done: done, Total: total, Note: scrub.Line(scrub.Output(parts[3]), maxNoteBytes)}, total > 0 && done <= total
}

// progress reports how far a Job has come: as it prints it, or else by its completions.
func progress(known said, seen *sighting) (said, outcome) {
	if !known.Started || seen.isOver(known) {
		return known, outcome{}
	}
	var last Progressed
	if known.Progress != nil {
		last = *known.Progress
	}
	found := finding{eventType: event.JobProgress}
	switch job, printed := seen.job, seen.work.Printed; {
	case printed != nil && printed.Progress != last.Progress:
		found.At, found.key, found.progress = printed.At, fmt.Sprintf("printed-%d", printed.At.UnixNano()), new(printed.Progress)
	case printed == nil && job.Completions != nil && *job.Completions > 1 && job.Succeeded > last.Most:
		found.key, found.progress = fmt.Sprintf("progress-%d", job.Succeeded), &event.Progress{Done: int64(job.Succeeded), Total: int64(*job.Completions)}
	default:
		return known, outcome{}
	}
	next := Progressed{Progress: *found.progress, Most: max(last.Most, seen.job.Succeeded)}
	if !seen.muted {
		if turn := last.ToldAt.Add(progressInterval); seen.now.Before(turn) {
			return known, outcome{again: turn}
		}
		next.ToldAt = seen.now
	}
	known.Progress = &next
	return known, tell(found)
}
