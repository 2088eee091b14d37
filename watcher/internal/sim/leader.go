// Package sim plays a cluster to an Evaluator, on a clock that the test moves. It is for the tests of the rules and the stores,
// which say what happens to Jobs, Pods, CronJobs and workloads, and which events must follow.
package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/pods"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/status"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

// Leader is a leader whose feeds have caught up, with a clock that the test moves.
type Leader struct {
	*testing.T
	*evaluator.Evaluator
	Settings   config.Watch
	ReportsAll bool
	Now        time.Time
	Version    int
	Notices    []event.Notice
	// HasCaughtUp says that this term has told the sinks so.
	HasCaughtUp bool
	// Checked is how many of the Notices Want has seen.
	Checked int
	// AlertsOnRetries stands for a sink that lists job.retrying.
	AlertsOnRetries bool
	Marks           status.Marks
	// Migrated is what the next term takes over from an earlier format.
	Migrated []event.Notice
	// Changed holds each alert that has been handed out since WantAlerts was last called.
	Changed []*event.AlertDetail
	// Jobs holds, by UID, those that a list would show.
	Jobs map[types.UID]*batchv1.Job
	// Warnings and CronJobs are what a new leader finds in its lists.
	Warnings []diagnose.Warning
	CronJobs []*batchv1.CronJob
	// Namespace and Events answer the lookups, at once unless IsSlow. Lookups counts those.
	Namespace rules.Namespace
	Events    []*corev1.Event
	IsSlow    bool
	Lookups   int
	// asked holds the reads that have not been answered.
	asked evaluator.Output
	// objects holds, by UID, those of described kinds. The leader is shown no change to them while isInGap.
	objects map[types.UID]Object
	isInGap bool
}

// NewLeader returns one that has found an empty cluster at its first start.
func NewLeader(t *testing.T, settings config.Watch, start time.Time) *Leader {
	t.Helper()
	l := &Leader{T: t, Settings: settings, Now: start}
	l.Begin(state.State{})
	l.ListJobs("").Finish(l.NextVersion(), nil, l.Now)
	l.ListPods("").Finish(l.NextVersion(), l.Now)
	l.CatchUp()
	return l
}

// NextVersion returns a new resource version.
func (l *Leader) NextVersion() string {
	l.Version++
	return fmt.Sprint(l.Version)
}

// Begin starts a term from saved, with no feed caught up.
func (l *Leader) Begin(saved state.State) {
	if l.Jobs == nil {
		l.Jobs, l.objects = map[types.UID]*batchv1.Job{}, map[types.UID]Object{}
	}
	scope, _ := state.NewScope(nil, nil, l.Settings.Selector, l.Settings.Workloads...)
	l.Evaluator = evaluator.New(saved, evaluator.Options{
		Cluster: "test", Settings: withDefaults(l.Settings), Scope: scope, ReportsAll: l.ReportsAll,
		KeepsStatus: !l.ReportsAll, AlertsOn: func(*event.Event) bool { return l.AlertsOnRetries },
	}, l.Now)
	l.asked, l.HasCaughtUp = evaluator.Output{Follow: map[string]pods.Log{}}, false
	if !l.ReportsAll {
		l.Collect(l.SetMarks(new(l.Marks), l.Now))
		l.Collect(l.Evaluator.Begin(l.Migrated, l.Now))
		l.Migrated = nil
	}
}

// withDefaults fills in what a config file leaves out.
func withDefaults(own config.Watch) config.Watch {
	usual := config.Defaults().Watch
	own.StuckAfter, own.MissedAfter, own.TimeZone = cmp.Or(own.StuckAfter, usual.StuckAfter), cmp.Or(own.MissedAfter, usual.MissedAfter), cmp.Or(own.TimeZone, usual.TimeZone)
	if len(own.Sidecars) == 0 {
		own.Sidecars = usual.Sidecars
	}
	return own
}

// CatchUp lists the CronJobs and the warnings, and marks all feeds as current.
func (l *Leader) CatchUp() {
	var listed []workload.CronJob
	for _, cronJob := range l.CronJobs {
		listed = append(listed, workload.FromCronJob(cronJob))
	}
	l.Collect(l.ObserveCronJobList("", listed, l.Now))
	l.Collect(l.ObserveWarningList("", l.Warnings, l.Now))
	for _, feed := range []rules.Feed{rules.JobFeed, rules.PodFeed, rules.CronJobFeed, rules.WarningFeed} {
		l.SetFeed("", feed, rules.Current, l.Now)
	}
	for i := range l.Settings.Workloads {
		described := &l.Settings.Workloads[i]
		l.catchUpOn(described)
		l.SetFeed(l.WatchOn(described.Kind), rules.CronJobFeed, rules.Current, l.Now)
		l.SetFeed(l.WatchOn(described.Kind), rules.JobFeed, rules.Current, l.Now)
	}
}

// Restart hands over through the saved form, to a leader that has not caught up yet.
func (l *Leader) Restart(downtime time.Duration) {
	l.Helper()
	saved, err := json.Marshal(l.Snapshot())
	l.Now = l.Now.Add(downtime)
	var loaded state.State
	if err != nil || json.Unmarshal(saved, &loaded) != nil {
		l.Fatalf("the state does not survive: %v", err)
	}
	l.Begin(loaded)
}

// Collect takes what follows from a change, and answers its lookups.
func (l *Leader) Collect(out evaluator.Output) {
	out.InOrder(func(n event.Notice) {
		l.Notices = append(l.Notices, n)
		if n.Alert != nil {
			l.Changed = append(l.Changed, n.Alert)
		}
	}, func(alert *event.AlertDetail) { l.Changed = append(l.Changed, alert) })
	l.HasCaughtUp = l.HasCaughtUp || out.CaughtUp
	for _, watch := range out.Surveys {
		survey := l.BeginSurvey(watch)
		survey.Add(l.listedRuns(watch))
		l.Collect(survey.Finish(false, l.Now))
	}
	l.asked.Tails, l.asked.LastPrinted = append(l.asked.Tails, out.Tails...), append(l.asked.LastPrinted, out.LastPrinted...)
	l.asked.Probes, l.asked.Namespaces = append(l.asked.Probes, out.Probes...), append(l.asked.Namespaces, out.Namespaces...)
	maps.Copy(l.asked.Follow, out.Follow)
	if l.IsSlow {
		return
	}
	probes, namespaces := l.asked.Probes, l.asked.Namespaces
	l.asked.Probes, l.asked.Namespaces, l.Lookups = nil, nil, l.Lookups+len(probes)+len(namespaces)
	for _, probe := range probes {
		ofPod := slices.DeleteFunc(slices.Clone(l.Events), func(e *corev1.Event) bool { return string(e.InvolvedObject.UID) != probe.Failure.PodUID })
		l.Collect(l.ObserveProbe(probe, diagnose.ProbeThatKilled(probe.Failure, ofPod), l.Now))
	}
	for _, name := range namespaces {
		l.Collect(l.ObserveNamespace(name, l.Namespace, l.Now))
	}
}

// TakeLogs returns the reads of logs that have been asked for since the last call.
func (l *Leader) TakeLogs() evaluator.Output {
	taken := evaluator.Output{Tails: l.asked.Tails, LastPrinted: l.asked.LastPrinted, Follow: l.asked.Follow}
	l.asked.Tails, l.asked.LastPrinted, l.asked.Follow = nil, nil, map[string]pods.Log{}
	return taken
}

// Pass fires only the timers that the rules have asked for.
func (l *Leader) Pass(d time.Duration) {
	end := l.Now.Add(d)
	for next := l.NextTick(); !next.IsZero() && !next.After(end); next = l.NextTick() {
		if next.After(l.Now) {
			l.Now = next
		}
		l.Collect(l.Tick(l.Now))
	}
	l.Now = end
}

// PassTo passes the time until at.
func (l *Leader) PassTo(at time.Time) { l.Pass(at.Sub(l.Now)) }

// Stamp is the present, as the API server writes it.
func (l *Leader) Stamp() metav1.Time { return metav1.Time{Time: l.Now.Truncate(time.Second)} }

// Warn records a warning Event about an object of this kind.
func (l *Leader) Warn(kind string, about types.UID, reason, message string) {
	warning, _ := diagnose.ReadWarning(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: "ns", UID: types.UID(l.NextVersion())},
		InvolvedObject: corev1.ObjectReference{Kind: kind, UID: about}, Reason: reason, Message: message, FirstTimestamp: l.Stamp(), LastTimestamp: l.Stamp(),
	})
	l.Warnings = append(l.Warnings, warning)
	l.Collect(l.ObserveWarning(warning, false, l.Now))
}

// DeleteNamespace returns when Kubernetes would begin to delete what is in it.
func (l *Leader) DeleteNamespace() {
	l.Namespace = rules.Namespace{IsDeleted: true, DeletedAt: l.Stamp().Time}
	l.Pass(5 * time.Second)
}

// Day is 24 hours.
const Day = 24 * time.Hour

// FailOver hands over at once to a leader that catches up.
func (l *Leader) FailOver() {
	l.Restart(0)
	l.CatchUp()
	l.Pass(time.Second)
}

// Grace is the default of watch.stuckAfter.
const Grace = 5 * time.Minute

// Epoch is when the tests begin, and Now the unmoving time of a JobWatcher.
var (
	Epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	Now   = Epoch.Add(24 * time.Hour)
)

// At is this many seconds after Epoch.
func At(seconds int) *metav1.Time {
	return &metav1.Time{Time: Epoch.Add(time.Duration(seconds) * time.Second)}
}
