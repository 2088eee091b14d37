package notify

import (
	"fmt"
	"slices"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// noteEnds marks the conditions that are over. If another alert has taken the place of the sink's, it ends that.
func (s *comparison) noteEnds() {
	if s.Opened == Unknown && s.alert != nil {
		s.Opened = s.alert.Opened
	}
	isSameAlert := s.alert != nil && s.alert.Opened == s.Opened
	for i := range s.Told {
		t := &s.Told[i]
		switch c := s.alert.Condition(t.Type); {
		case !t.isOpen():
		case c == nil || !isSameAlert:
			t.Began, t.Revision, s.ended = 0, 0, append(s.ended, t.Type)
		case t.Began == Unknown:
			t.Began, t.Revision = c.Began, c.Revision
		}
	}
	if !isSameAlert {
		s.endIfOver()
	}
	s.Told = slices.DeleteFunc(s.Told, func(t Told) bool { return slices.Contains(s.ended, t.Type) && !s.staysQuietAfter(t.Type) })
}

// staysQuietAfter reports whether repeatAfter still holds once a condition is over.
// A run that is slow or retries and then succeeds needs nobody, so the next such run is no news either.
func (s *comparison) staysQuietAfter(eventType event.Type) bool {
	if s.alert == nil || s.alert.End == nil || s.alert.End.Type == event.AlertEnded {
		return false
	}
	isHarmless := eventType == event.JobOverdue || eventType == event.JobRetrying
	return isHarmless && s.key.Kind != event.SeriesJob || s.Flapping && s.alert.IsOpen()
}

// endIfOver ends the sink's alert once none of the conditions is left that it was told of. Neither a filter nor a silence holds that back.
func (s *comparison) endIfOver() {
	if !s.isOpen() || slices.ContainsFunc(s.Told, Told.isOpen) {
		return
	}
	end, action := s.end(), alert.Resolve
	if end.IsExpiry() {
		action = alert.Expire
	}
	suffix := "_resolve"
	if end.Type == event.AlertEnded {
		suffix = ""
	}
	n := s.notify(action, &end.Event, end.Hints, suffix)
	n.Was, n.Minor = s.was(), action == alert.Expire || !s.wantsEnd(end)
	if s.Flapping {
		s.Told = nil
	}
	s.Entry = Entry{Told: s.Told}
}

// end returns the event that says why. The sink has missed it if it was out of the config, or the saved state was lost.
func (s *comparison) end() *event.Notice {
	if s.alert != nil && s.alert.Opened == s.Opened && s.alert.End != nil {
		return s.alert.End
	}
	summary := fmt.Sprintf("The alert for %s/%s is no longer open", s.key.Namespace, s.key.Name)
	e := event.AboutAlert(s.OpenID+"_ended", event.AlertEnded, s.now, s.route.Cluster, s.key, nil, summary)
	e.Data.Reason = event.EndedOver
	return &event.Notice{Event: e}
}

// wantsEnd reports whether the end is worth more than a line in the alert's thread.
func (s *comparison) wantsEnd(end *event.Notice) bool {
	if end.Type == event.AlertEnded || s.isNotice(&end.Event) && s.wants(&end.Event, end.Hints) {
		return true
	}
	// A match that chose the failure, by its cause for one, can seldom choose the recovery. So the list of events decides.
	needsRecovery := func(t event.Type) bool { return t.CanFlap() || t == event.CronJobStale }
	return slices.ContainsFunc(s.ended, needsRecovery) && s.route.Rules(&end.Event, end.Hints).ListsAny(event.CronJobRecovered)
}

// was is the summary of the worst condition that has ended.
func (s *comparison) was() string {
	if s.before != nil && s.before.Opened == s.Opened {
		for i := range s.before.Conditions {
			if e := s.before.Conditions[i].Event; slices.Contains(s.ended, e.Type) {
				return e.Data.Summary
			}
		}
	}
	if s.alert != nil && !s.alert.IsOpen() {
		return s.alert.Summary
	}
	return ""
}

// forgetOld drops what is over once repeatAfter no longer holds for it.
func (s *comparison) forgetOld() {
	s.Told = slices.DeleteFunc(s.Told, func(t Told) bool { return !t.isOpen() && s.hasCome(t.At.time().Add(s.route.Alerts.RepeatAfter)) })
}
