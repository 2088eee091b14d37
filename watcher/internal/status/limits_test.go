package status

import (
	"fmt"
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// overdue shows the board an overdue Job whose labels take so many bytes.
func overdue(b *Board, namespace, name string, labelBytes int, now time.Time) Changes {
	n := &event.Notice{Event: event.New(name, event.JobOverdue, now, event.Data{
		Job:    &event.Job{Namespace: namespace, Name: name, UID: name, Labels: map[string]string{"large": fmt.Sprintf("%*s", labelBytes, "")}},
		Series: &event.Series{Kind: event.SeriesJob, Name: name},
	})}
	b.Put(Member{UID: name, Series: n.Data.SeriesKey(), Troubles: TroublesOf(event.JobOverdue)})
	b.Take(n, now)
	return b.Commit(now)
}

func TestAtTheLimitTheNamespaceThatHoldsMostGivesWay(t *testing.T) {
	b, now := New(&state.State{}, "prod"), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	overdue(b, "quiet", "oldest", 0, now)
	var ended []*event.AlertDetail
	for i := range 1200 {
		ended = append(ended, overdue(b, "noisy", fmt.Sprint("job-", i), 36<<10, now.Add(time.Minute)).Alerts...)
	}
	if len(ended) == 0 || len(b.Alerts())+len(ended) != 1201 {
		t.Fatalf("%d alerts are open, and %d have ended", len(b.Alerts()), len(ended))
	}
	for _, alert := range ended {
		if alert.Namespace != "noisy" || !alert.End.IsExpiry() {
			t.Errorf("it has ended like this: %s", alert.End.Data.Summary)
		}
		// It is still overdue. If it came back, another would have to go.
		if b.Lacks(alert.Series.Name) != 0 {
			t.Errorf("%s is to be restated", alert.Series.Name)
		}
	}
	b.Put(Member{UID: "found", Series: event.SeriesKey{Namespace: "quiet", Kind: event.SeriesJob, Name: "found"}, Troubles: TroublesOf(event.JobStuck)})
	if b.Lacks("found") == 0 {
		t.Error("there is no room for the quiet namespace's trouble")
	}
}
