package web

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	dash = "–"

	// What a piece of text may take, in characters.
	maxName     = 63
	maxSentence = 300
	maxBlock    = 5000
)

// clock writes times in the reader's zone.
type clock struct {
	now  time.Time
	zone *time.Location
}

// newClock takes the zone from a cookie that the script sets. Without one it is UTC.
func newClock(now time.Time, r *http.Request) clock {
	c := clock{now: now, zone: time.UTC}
	cookie, err := r.Cookie("jobherald-zone")
	if err != nil || cookie.Value == "Local" {
		return c
	}
	zone, err := time.LoadLocation(cookie.Value)
	if err == nil {
		c.zone = zone
	}
	return c
}

// moment is a time as the page shows it. The zero value is shown as a dash.
type moment struct{ Text, Full, Machine string }

func (c clock) written(t time.Time, layout string) moment {
	if t.IsZero() {
		return moment{}
	}
	t = t.In(c.zone)
	return moment{Text: t.Format(layout), Full: t.Format("Mon 2 Jan 2006, 15:04:05 MST"), Machine: t.UTC().Format(time.RFC3339)}
}

// dayOf returns a layout for the day alone.
func (c clock) dayOf(t time.Time) string {
	t, now := t.In(c.zone), c.now.In(c.zone)
	isOn := func(other time.Time) bool { return t.Year() == other.Year() && t.YearDay() == other.YearDay() }
	switch {
	case isOn(now):
		return "today"
	case isOn(now.AddDate(0, 0, -1)):
		return "yesterday"
	case c.now.Sub(t) > 300*day, t.Sub(c.now) > 60*day:
		return "2 Jan 2006"
	}
	return "Mon 2 Jan"
}

// minute is as in "yesterday 02:04", and second as in "yesterday 02:04:12".
func (c clock) minute(t time.Time) moment { return c.written(t, c.dayOf(t)+" 15:04") }
func (c clock) second(t time.Time) moment { return c.written(t, c.dayOf(t)+" 15:04:05") }

var utcTime = regexp.MustCompile(`(\bat )?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)`)

// local writes the times in a sentence of jobherald's own as the rest of the page does. It is not for a Job's words, in which a time may be a name.
func (c clock) local(sentence string) string {
	return utcTime.ReplaceAllStringFunc(sentence, func(text string) string {
		at, _ := time.Parse(time.RFC3339, strings.TrimPrefix(text, "at ")) // the zero time has no text
		return cmp.Or(c.minute(at).Text, text)
	})
}

// summaryOf takes the event that the summary is from, or nil.
func (c clock) summaryOf(summary string, e *event.Event, limit int) string {
	if e == nil || e.Data.Job == nil {
		summary = c.local(summary)
	}
	return message.Line(summary, limit)
}

// relative is as in "3h ago" or "in 5m".
func (c clock) relative(t time.Time) moment {
	m := c.written(t, "")
	distance := c.now.Sub(t)
	switch {
	case t.IsZero():
	case distance <= -time.Minute:
		m.Text = "in " + roughly(-distance)
	case distance < -time.Second:
		m.Text = "in under 1m"
	case distance < time.Minute:
		m.Text = "just now"
	default:
		m.Text = roughly(distance) + " ago"
	}
	return m
}

// roughly has no seconds, and no minutes once it is long.
func roughly(d time.Duration) string {
	switch {
	case d < time.Minute:
		return "under 1m"
	case d < 6*time.Hour:
		return length(d.Truncate(time.Minute))
	}
	return length(d.Truncate(time.Hour))
}

// length gives the two largest units, as in "4m 12s".
func length(d time.Duration) string {
	two := func(large time.Duration, largeName string, small time.Duration, smallName string) string {
		if d%large < small {
			return fmt.Sprintf("%d%s", d/large, largeName)
		}
		return fmt.Sprintf("%d%s %d%s", d/large, largeName, d%large/small, smallName)
	}
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return two(time.Minute, "m", time.Second, "s")
	case d < day:
		return two(time.Hour, "h", time.Minute, "m")
	}
	return two(day, "d", time.Hour, "h")
}

// number groups the thousands of a count.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}
