// Package annotations reads the jobherald/ annotations of an object once, into one struct, and says what they mean.
package annotations

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

const (
	// Prefix starts the key of each annotation.
	Prefix        = "jobherald/"
	maxValueBytes = 2048
	// ProgressFromLogs is the one value of jobherald/progress.
	ProgressFromLogs = "logs"
	// resultFromTerminationMessage is the one value of jobherald/result.
	resultFromTerminationMessage = "termination-message"
)

// Effective is the annotations that apply to one Job, from all the objects that it takes them from.
type Effective state.Annotations

var names = [...]string{
	"ignore", "stuck-after", "expected-duration", "main-container", "progress", "callback", "slack-channel", "slack-mention", "mute-until",
	"series", "success-within", "start-within", "min-duration", "after-failures", "result", "email", "runbook",
}

// fieldsOf lists them in the order of names, with Unknown last.
func fieldsOf(a *state.Annotations) [len(names) + 1]*string {
	return [...]*string{
		&a.Ignore, &a.StuckAfter, &a.ExpectedDuration, &a.MainContainer, &a.Progress, &a.Callback, &a.SlackChannel, &a.SlackMention, &a.MuteUntil,
		&a.Series, &a.SuccessWithin, &a.StartWithin, &a.MinDuration, &a.AfterFailures, &a.Result, &a.Email, &a.Runbook,
		&a.Unknown,
	}
}

// Read takes each annotation from the first of sources that has it.
func Read(sources ...map[string]string) *state.Annotations {
	var found state.Annotations
	for _, annotations := range sources {
		for key, value := range annotations {
			name, isOurs := strings.CutPrefix(key, Prefix)
			if !isOurs {
				continue
			}
			i := slices.Index(names[:], name)
			if i < 0 {
				found.Unknown = max(found.Unknown, key) // the same one each time
				continue
			}
			value = strings.TrimSpace(value)
			if len(value) > maxValueBytes {
				value = "(too long)" // cut short, a URL could still be a valid one
			}
			field := fieldsOf(&found)[i]
			*field = cmp.Or(*field, value)
		}
	}
	if found == (state.Annotations{}) {
		return nil
	}
	return new(found)
}

// Merge fills the gaps in a from fallback. Either may be nil.
func Merge(a, fallback *state.Annotations) Effective {
	if a == nil && fallback == nil {
		return Effective{}
	}
	var all state.Annotations
	into := fieldsOf(&all)
	for _, source := range [...]*state.Annotations{a, fallback} {
		if source != nil {
			for i, field := range fieldsOf(source) {
				*into[i] = cmp.Or(*into[i], *field)
			}
		}
	}
	return Effective(all)
}

// Ignored reports whether the Job is to have no events.
func (a *Effective) Ignored() bool { return strings.EqualFold(a.Ignore, "true") }

// WantsResult reports whether the Job's success is to carry the work's termination message.
func (a *Effective) WantsResult() bool { return a.Result == resultFromTerminationMessage }

// StuckGrace is how long the Job may be blocked before it is reported as stuck.
func (a *Effective) StuckGrace(settings *config.Watch) time.Duration {
	return cmp.Or(durationOr(a.StuckAfter, 0), settings.StuckAfter)
}

func durationOr(text string, fallback time.Duration) time.Duration {
	if text == "" {
		return fallback
	}
	if duration, err := config.ParseDuration(text); err == nil {
		return duration
	}
	return fallback
}

// Hints are the annotations that are meant for the sinks.
func (a *Effective) Hints() event.Hints {
	return event.Hints{
		Callback: a.Callback, SlackChannel: a.SlackChannel, SlackMention: a.SlackMention, Email: a.Email,
		MuteUntil: a.muteUntil(), AfterFailures: a.afterFailures(),
	}
}

func (a *Effective) afterFailures() int {
	if a.AfterFailures == "" {
		return 0
	}
	count, err := strconv.Atoi(a.AfterFailures)
	if err != nil {
		return 0
	}
	return max(count, 0)
}

func (a *Effective) muteUntil() time.Time {
	if a.MuteUntil == "" {
		return time.Time{}
	}
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
		if until, err := time.Parse(layout, a.MuteUntil); err == nil && fitsJSON(until) {
			return until.UTC()
		}
	}
	return time.Time{}
}

func fitsJSON(t time.Time) bool { return t.UTC().Year() >= 1 && t.UTC().Year() <= 9999 }

// Invalid is an annotation that has no effect.
type Invalid struct{ Value, Problem string }

// Check lists the invalid annotations of a Job whose Pod template has these containers.
func (a *Effective) Check(containers []string, settings *config.Watch) []Invalid {
	var bad []Invalid
	check := func(name, value string, isGood bool, problem string) {
		if value != "" && !isGood {
			bad = append(bad, Invalid{clip.Bytes.Head(value, scrub.MaxNameBytes), Prefix + name + " " + problem})
		}
	}
	check("ignore", a.Ignore, strings.EqualFold(a.Ignore, "false"), `must be "true" or "false"; the Job is reported`)
	check("stuck-after", a.StuckAfter, durationOr(a.StuckAfter, 0) > 0, "must be a duration above zero, such as 10m; the default applies")
	check("expected-duration", a.ExpectedDuration, durationOr(a.ExpectedDuration, -1) >= 0, "must be a duration, such as 1h30m; the default applies")
	check("main-container", a.MainContainer, slices.Contains(containers, a.MainContainer), "names no container of the Pod template")
	check("progress", a.Progress, a.Progress == ProgressFromLogs, `must be "logs"`)
	check("progress", a.Progress, a.Progress != ProgressFromLogs || settings.ProgressFromLogs, "has no effect without watch.progressFromLogs")
	check("after-failures", a.AfterFailures, a.afterFailures() > 0, "must be a whole number of 1 or more; each sink's afterFailures applies")
	check("mute-until", a.MuteUntil, !a.muteUntil().IsZero(), "must be a time, such as 2030-01-31T09:00:00Z; nothing is muted")
	check("series", a.Series, a.SeriesName() != "", "must be up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end; the Job's usual series applies")
	check("success-within", a.SuccessWithin, durationOr(a.SuccessWithin, -1) >= 0, "must be a duration, such as 26h; the default applies")
	check("start-within", a.StartWithin, durationOr(a.StartWithin, -1) >= 0, "must be a duration, such as 2h; the default applies")
	check("min-duration", a.MinDuration, durationOr(a.MinDuration, -1) >= 0, "must be a duration, such as 5m; it has no effect")
	check("result", a.Result, a.WantsResult(), `must be "termination-message"; the Job's success has no result`)
	check("runbook", withoutLogin(a.Runbook), a.RunbookURL() != "", "must be an http or https URL without a login, such as https://wiki.example.com/backup; nothing is linked")
	if a.Unknown != "" {
		bad = append(bad, Invalid{a.Unknown, "unknown annotation; after " + Prefix + " comes one of " + strings.Join(names[:], ", ")})
	}
	return bad
}
