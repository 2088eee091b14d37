package detect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

const (
	annotationPrefix = "jobherald/"
	maxWishBytes     = 2048
	progressFromLogs = "logs"
)

// Wishes are the jobherald/ annotations, as written. A nil *Wishes has none, as most Jobs do.
type Wishes struct {
	Ignore           string `json:"ignore,omitempty"`
	StuckAfter       string `json:"stuckAfter,omitempty"`
	ExpectedDuration string `json:"expectedDuration,omitempty"`
	MainContainer    string `json:"mainContainer,omitempty"`
	Progress         string `json:"progress,omitempty"`
	Callback         string `json:"callback,omitempty"`
	SlackChannel     string `json:"slackChannel,omitempty"`
	SlackMention     string `json:"slackMention,omitempty"`
	MuteUntil        string `json:"muteUntil,omitempty"`
	// Unknown is a key with the prefix that is none of these.
	Unknown string `json:"-"`
}

var wishNames = [...]string{
	"ignore", "stuck-after", "expected-duration", "main-container", "progress", "callback", "slack-channel", "slack-mention", "mute-until",
}

// fields are in the order of wishNames, with Unknown last.
func (w *Wishes) fields() [len(wishNames) + 1]*string {
	return [...]*string{
		&w.Ignore, &w.StuckAfter, &w.ExpectedDuration, &w.MainContainer, &w.Progress, &w.Callback, &w.SlackChannel, &w.SlackMention, &w.MuteUntil,
		&w.Unknown,
	}
}

// readWishes takes each annotation from the first of sources that has it.
func readWishes(sources ...map[string]string) *Wishes {
	var wishes Wishes
	for _, annotations := range sources {
		for key, value := range annotations {
			name, isOurs := strings.CutPrefix(key, annotationPrefix)
			if !isOurs {
				continue
			}
			i := slices.Index(wishNames[:], name)
			if i < 0 {
				wishes.Unknown = max(wishes.Unknown, key) // the same one each time
				continue
			}
			if value = strings.TrimSpace(value); len(value) > maxWishBytes {
				value = "(too long)" // cut short, a URL could still be a valid one
			}
			field := wishes.fields()[i]
			*field = cmp.Or(*field, value)
		}
	}
	if wishes == (Wishes{}) {
		return nil
	}
	return new(wishes)
}

// over fills the gaps in w from fallback.
func (w *Wishes) over(fallback *Wishes) Wishes {
	if w == nil && fallback == nil {
		return Wishes{}
	}
	var all Wishes
	for _, source := range [...]*Wishes{w, fallback} {
		if source != nil {
			for i, field := range source.fields() {
				*all.fields()[i] = cmp.Or(*all.fields()[i], *field)
			}
		}
	}
	return all
}

func (k *Known) wishesOf(job *Job) Wishes {
	cronJob, _ := k.cronJobOf(job)
	wishes := job.over(cronJob.Wishes)
	if k.isAsked {
		wishes.Ignore = ""
	}
	return wishes
}

func (w *Wishes) ignores() bool { return strings.EqualFold(w.Ignore, "true") }

func (w *Wishes) stuckAfter(settings *config.Watch) time.Duration {
	return cmp.Or(durationOr(w.StuckAfter, 0), settings.StuckAfter)
}

func (w *Wishes) expectedDuration(settings *config.Watch) time.Duration {
	return durationOr(w.ExpectedDuration, settings.ExpectedDuration)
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

// Hints are the wishes that are for the sinks.
type Hints struct {
	Callback     string
	SlackChannel string
	SlackMention string
	MuteUntil    time.Time
}

func (w *Wishes) hints() Hints {
	return Hints{w.Callback, w.SlackChannel, w.SlackMention, w.muteUntil()}
}

func (w *Wishes) muteUntil() time.Time {
	if w.MuteUntil == "" {
		return time.Time{}
	}
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
		if until, err := time.Parse(layout, w.MuteUntil); err == nil && until.UTC().Year() >= 1 && until.UTC().Year() <= 9999 {
			return until.UTC()
		}
	}
	return time.Time{}
}

// BadWish is an annotation that has no effect.
type BadWish struct{ Value, Problem string }

// BadWishes lists those of an unfinished Job in scope.
func (k *Known) BadWishes(job *Job) []BadWish {
	w := k.wishesOf(job)
	if w == (Wishes{}) || w.ignores() || job.Ending != nil || !k.Scope.covers(job.Namespace, job.Labels) {
		return nil
	}
	var bad []BadWish
	check := func(name, value string, isGood bool, problem string) {
		if value != "" && !isGood {
			bad = append(bad, BadWish{scrub.Head(value, maxNameBytes), annotationPrefix + name + " " + problem})
		}
	}
	check("ignore", w.Ignore, strings.EqualFold(w.Ignore, "false"), `must be "true" or "false"; the Job is reported`)
	check("stuck-after", w.StuckAfter, durationOr(w.StuckAfter, 0) > 0, "must be a duration above zero, such as 10m; the default applies")
	check("expected-duration", w.ExpectedDuration, durationOr(w.ExpectedDuration, -1) >= 0, "must be a duration, such as 1h30m; the default applies")
	check("main-container", w.MainContainer, slices.Contains(job.Containers, w.MainContainer), "names no container of the Pod template")
	check("progress", w.Progress, w.Progress == progressFromLogs, `must be "logs"`)
	check("progress", w.Progress, w.Progress != progressFromLogs || k.settings.ProgressFromLogs, "has no effect without watch.progressFromLogs")
	check("mute-until", w.MuteUntil, !w.muteUntil().IsZero(), "must be a time, such as 2030-01-31T09:00:00Z; nothing is muted")
	if w.Unknown != "" {
		bad = append(bad, BadWish{w.Unknown, "unknown annotation; after " + annotationPrefix + " comes one of " + strings.Join(wishNames[:], ", ")})
	}
	return bad
}
