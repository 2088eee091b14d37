package notify

import (
	"fmt"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// A namespace with so many notifications waiting is in a storm. PagerDuty takes half a minute for them.
	stormBacklog = 50
	// The storm goes on for as long as its alerts come this close together.
	stormGap = 30 * time.Second
)

// storm counts the alerts of a namespace that the sink knows only as one. That one's entry is in the log under the namespace.
type storm struct {
	alerts, unacknowledged int
	joinedAt               time.Time
}

func (n *Notifier) isInStorm(namespace string, now time.Time) bool {
	s := n.storms[namespace]
	return n.route.Alerting().GroupsStorms && (s.alerts > 0 && now.Sub(s.joinedAt) < stormGap || n.queue.PendingIn(namespace) >= stormBacklog)
}

// countInStorm takes a nil entry.
func (n *Notifier) countInStorm(namespace string, entry *Entry, sign int) {
	if entry == nil || !entry.InStorm {
		return
	}
	s := n.storms[namespace]
	s.alerts += sign
	if !entry.Acknowledged {
		s.unacknowledged += sign
	}
	n.storms[namespace] = s
}

// tellOfStorm takes the notification of one of the storm's alerts, and tells the sink what that does to the storm, if anything.
func (n *Notifier) tellOfStorm(namespace string, of output, hasJoined bool, now time.Time) {
	s := n.storms[namespace]
	if hasJoined {
		s.joinedAt = now
		n.storms[namespace] = s
	}
	var entry Entry
	if before, _ := n.entries.Get(namespace); before != nil {
		entry = *before
	}
	action, eventType, summary := alert.Open, event.AlertStorm, fmt.Sprintf(
		"Namespace %s has more alerts than this pager can take. `jobherald alert list` shows them all, such as: %s", namespace, of.event.Data.Summary)
	switch {
	case s.alerts == 0:
		delete(n.storms, namespace)
		action, eventType, summary = alert.Resolve, event.AlertEnded, fmt.Sprintf("The storm of alerts in namespace %s is over", namespace)
		if of.Action == alert.Expire {
			action = alert.Expire
		}
	case !entry.isOpen():
		entry = Entry{OpenID: of.ID + "_storm", Cluster: of.event.Data.Cluster, Severity: event.SeverityError, At: MillisOf(now)}
	case entry.Acknowledged == (s.unacknowledged == 0):
		return
	case entry.Acknowledged:
		action, entry.Acknowledged = alert.Update, false
	default:
		action, eventType, summary = alert.Acknowledge, event.AlertAcknowledged, fmt.Sprintf("Every alert of the storm in namespace %s has been acknowledged", namespace)
		entry.Acknowledged = true
	}
	e := event.AboutAlert(of.ID+"_storm", eventType, now, entry.Cluster, event.SeriesKey{Namespace: namespace}, nil, summary)
	e.Data.Severity = entry.Severity
	n.enqueue(output{event: &e, Notification: alert.Notification{
		Action: action, ID: e.ID, At: e.Time, Key: entry.keyOf(namespace), OpenID: entry.OpenID, Since: entry.At.time(), Severity: entry.Severity,
	}}, nil)
	if action.Ends() {
		n.entries.Delete(namespace)
	} else {
		n.entries.Put(namespace, &entry, 1)
	}
}
