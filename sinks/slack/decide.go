package slack

import (
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/watcher/event"
)

// volume is how an event is told.
type volume int

const (
	silent    volume = iota
	ifCalm           // in the thread, unless the channel is busy
	inThread         // in the thread alone
	inChannel        // in the thread too, if there is one
)

// decision is what an event calls for.
type decision struct {
	volume volume
	why    string // it is silent or ifCalm
	// resolves is set if the thread's first message is to be updated.
	resolves bool
	// before is the story that the event is told in, and after what it is once that is done.
	before, after story
}

// quieting is the operator's settings for it.
type quieting struct {
	afterFailures int
	repeatAfter   time.Duration
}

// decide has no effect. It goes by the events' own times, so that a backlog is told as it would have been at once.
func (q quieting) decide(letter ability.Letter, listed []event.Type, channel string, s story) decision {
	e := letter.Event
	isNews := isTrouble(e.Type) && !letter.FollowUp
	if isNews && s.Channel != channel { // those now responsible have heard nothing
		s = newStory(channel)
	}
	d := decision{before: s, after: s.clone()}
	bears := d.after.advance(e)
	d.resolves = bears && isGoodNews(e.Type) && len(d.after.Open) == 0 && s.hasThread()
	d.after.Told = ""

	switch {
	case s.Told != "" && s.Told == e.ID:
		d.why = "it has been posted"
	case e.Time.Before(letter.Hints.MuteUntil):
		d.why = "jobherald/mute-until quiets it until " + letter.Hints.MuteUntil.UTC().Format(time.RFC3339)
	case isNews:
		q.decideTrouble(&d, e)
	case isAnnounced(letter, listed, s):
		d.volume = inChannel
	case bears && s.hasThread() && (e.Data.CronJob == nil || d.resolves):
		d.volume = inThread
	case bears && s.hasThread():
		d.volume, d.why = ifCalm, "it follows up a message, and the channel is busy"
	default:
		d.why = "it only follows up a message, and none was posted"
	}
	if e.Data.CronJob == nil && e.Type.IsVerdict() { // nothing follows
		d.after = story{}
	}
	return d
}

// isAnnounced is about an event that is no trouble, or that the sink's filters leave out.
func isAnnounced(letter ability.Letter, listed []event.Type, s story) bool {
	if letter.Event.Type != event.CronJobRecovered {
		return !letter.FollowUp
	}
	if s.isFailing() {
		// A match that chose the failure, by its cause for one, can seldom choose the recovery.
		return slices.Contains(listed, event.CronJobRecovered)
	}
	// A sink that lists recoveries and no failures would otherwise never post.
	return !letter.FollowUp && !slices.ContainsFunc(streakTypes, func(t event.Type) bool { return slices.Contains(listed, t) })
}

func (q quieting) decideTrouble(d *decision, e event.Event) {
	cronJob := e.Data.CronJob
	said, wasSaid := d.before.Said[e.Type]
	_, isOpen := d.before.Open[e.Type]
	switch {
	case cronJob == nil && wasSaid && d.before.hasThread():
		d.volume = inThread
	case cronJob == nil:
		d.volume = inChannel
	case e.Type == event.JobFailed && cronJob.ConsecutiveFailures > 0 && cronJob.ConsecutiveFailures < q.afterFailures:
		d.why = fmt.Sprintf("afterFailures is %d, and this is failure %d in a row", q.afterFailures, cronJob.ConsecutiveFailures)
	case wasSaid && q.repeatAfter > 0 && e.Time.Sub(said) < q.repeatAfter:
		d.why = "the channel was told less than repeatAfter ago"
	default:
		d.volume = inChannel
	}
	if d.volume == silent && d.before.hasThread() {
		d.volume = ifCalm
	}
	if d.volume == inChannel {
		d.after.Said[e.Type] = e.Time
	}
	if d.volume == inChannel || isOpen {
		d.after.Open[e.Type] = runOf(e)
		if e.Type.IsVerdict() {
			d.after.Open[e.Type] = ""
		}
	}
}
