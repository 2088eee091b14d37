package slack

import (
	"cmp"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// visibility is where a notification shows.
type visibility int

const (
	silent visibility = iota
	inThreadUnlessBusy
	inThread
	inChannel // in the thread too, if there is one
)

// task is a notification, and where it goes.
type task struct {
	index int
	extension.Envelope
	recipients
	note       note
	controls   controls // as the first message is to have them
	visibility visibility
	whySilent  string // it is so, or may become so
}

// replaces reports whether the thread's first message is to be replaced as a whole.
func (t task) replaces() bool { return t.Alert.Action == alert.Resolve && t.note.hasThread() }

// updates reports whether it, or its controls, are to be.
func (t task) updates() bool {
	return t.replaces() || t.note.hasThread() && t.Alert.OpenID != "" && t.note.Controls != t.controls.digest()
}

// plan takes the note that is kept under the alert's key.
func (s *sink) plan(envelope extension.Envelope, kept note) task {
	t := task{Envelope: envelope, recipients: s.recipientsOf(envelope), note: kept}
	action := t.Alert.Action
	// Without a token there are no threads, and a channel that takes an alert over starts its own.
	changesChannel := action.Raises() && kept.Channel != t.channel
	startsAnew := action == alert.Open && kept.PostedID != t.Alert.ID || changesChannel
	if !s.isBot || startsAnew {
		t.note = note{}
	}
	isListedRecovery := action == alert.Inform && isRecovery(&t.Event)
	isFollowUp := action == alert.Resolve || action == alert.Acknowledge || action == alert.Suppress || isListedRecovery && t.note.hasThread()
	if isFollowUp { // it goes where the trouble went, and mentions nobody
		t.recipients = recipients{channel: s.channelOfAlert(envelope, t.note)}
	}
	t.visibility, t.whySilent = visibilityOf(t)
	return t
}

// channelOfAlert is where its trouble was last told.
func (s *sink) channelOfAlert(envelope extension.Envelope, kept note) string {
	if !s.isBot {
		return ""
	}
	return cmp.Or(envelope.Alert.Audience, kept.Channel, s.recipientsOf(envelope).channel)
}

func isRecovery(e *event.Event) bool {
	return e.Type == event.JobUnstuck || e.IsSuccess() || e.Type == event.CronJobRecovered
}

func visibilityOf(t task) (v visibility, whySilent string) {
	n, isComment := t.Alert, t.Alert.Action == alert.Comment
	isMajor, startsThread := !isComment && !n.Minor, n.Action.Raises() && !t.note.hasThread()
	switch {
	case n.Action == alert.Expire:
		return silent, "an alert that expires is not posted"
	case n.Action == alert.Suppress:
		return silent, "it only changes what the first message shows"
	case t.note.PostedID != "" && t.note.PostedID == n.ID:
		return silent, "it has been posted"
	case t.replaces() && n.At.Before(t.Hints.MuteUntil):
		return silent, "under jobherald/mute-until, an end only updates the first message"
	case n.Action == alert.Acknowledge && t.note.hasThread():
		return inThread, ""
	case isMajor, startsThread, n.Action == alert.Acknowledge, n.Action == alert.Resolve && (!t.note.hasThread() || t.note.InDigest):
		return inChannel, ""
	case !t.note.hasThread():
		return silent, "it only follows up an earlier message, which has no thread to reply in"
	case isComment && t.Event.Data.Series.Kind != event.SeriesJob:
		return inThreadUnlessBusy, "it only follows up an earlier message, and the channel has had many such replies"
	}
	return inThread, ""
}
