package alertmanager

import (
	"slices"
	"sync"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

const maxRecentLogs = 500

// recentLogs has the log tails of the alerts that were told last. An open alert's event has none,
// and a renewal would take it out of the description before Alertmanager has notified anyone.
type recentLogs struct {
	mu   sync.Mutex
	logs []recentLog // the oldest first
}

type recentLog struct{ eventID, tail string }

func (r *recentLogs) keep(envelope extension.Envelope) {
	e := envelope.Event
	if e.Data.Cause == nil || e.Data.Cause.LogTail == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logs = slices.DeleteFunc(r.logs, func(l recentLog) bool { return l.eventID == e.ID })
	if len(r.logs) == maxRecentLogs {
		r.logs = slices.Delete(r.logs, 0, 1)
	}
	r.logs = append(r.logs, recentLog{e.ID, message.Of(envelope, nil).LogTail})
}

// restore returns the envelope with its log, if that is still here.
func (r *recentLogs) restore(envelope extension.Envelope) extension.Envelope {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := &envelope.Event
	if i := slices.IndexFunc(r.logs, func(l recentLog) bool { return l.eventID == e.ID }); i >= 0 && e.Data.Cause != nil {
		cause := *e.Data.Cause
		cause.LogTail, e.Data.Cause = r.logs[i].tail, &cause
	}
	return envelope
}
