package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// Replay takes the events that were kept while the sink was out of the config. What is still wrong, the comparison of its log tells.
// This passes on what the sink lists, and of trouble that has come and gone meanwhile, the last event and its end.
func (n *Notifier) Replay(notices []event.Notice) {
	defer n.lock()()
	troubles := map[event.SeriesKey]*event.Notice{}
	for i := range notices {
		notice, key := &notices[i], notices[i].Data.SeriesKey()
		if notice.IsOfChild() {
			continue
		}
		c := change{key: key, name: key.String(), notice: notice, now: time.Now()}
		notice.Silenced = config.SilenceOf(nil, &notice.Event, notice.Hints, c.now)
		trouble, isEnd := troubles[key], notice.IsSuccess() || notice.Type == event.JobUnstuck
		switch whyNot, _ := n.route.Filter(&notice.Event); {
		case notice.IsTrouble() && whyNot == "" && notice.Silenced == nil:
			troubles[key] = notice
		case trouble != nil && isEnd:
			delete(troubles, key)
			for _, missed := range [...]*event.Notice{trouble, notice} {
				s := &comparison{change: change{key: key, name: c.name, notice: missed}}
				n.enqueue(*s.notify(alert.Inform, &missed.Event, missed.Hints, ""), nil)
			}
		default:
			n.apply(c)
		}
	}
}

// Preview says what an event that the sink wants would be told as if its series had given none before, or else why it would not be told.
func (n *Notifier) Preview(notice event.Notice) (_ alert.Notification, whyNot string) {
	if notice.IsOfChild() {
		return alert.Notification{}, "its " + notice.Data.Job.Owner.Kind + " is watched, and speaks for it"
	}
	defer n.lock()()
	key := notice.Data.SeriesKey()
	c := change{key: key, name: key.String(), notice: &notice, now: time.Now()}
	notice.Silenced = cmp.Or(notice.Silenced, config.SilenceOf(nil, &notice.Event, notice.Hints, c.now))
	if notice.IsTrouble() {
		c.alert = &event.AlertDetail{
			Alert:      event.Alert{Cluster: notice.Data.Cluster, Since: notice.Time},
			Conditions: []event.Condition{{Event: &notice.Event, Hints: notice.Hints, Since: c.now, Began: 1, Silenced: notice.Silenced}},
		}
	}
	s := compare(c, nil, n.route, func() bool { return false })
	if i := slices.IndexFunc(s.outputs, func(out output) bool { return s.isNotice(out.event) }); i >= 0 {
		return s.outputs[i].Notification, ""
	}
	return alert.Notification{}, s.heldBack
}
