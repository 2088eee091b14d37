package daemon

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// upgrade is the first leader after a fixture's, with the real sinks' logs and queues. Nothing is delivered.
type upgrade struct {
	*sim.Leader
	dispatcher *dispatch.Dispatcher
	// saved is as it was loaded.
	saved state.State
	// known holds the notifications that have been looked at.
	known map[string]bool
}

// afterUpgrade runs the test a minute after the fixture was saved, in a cluster that has not changed since.
func afterUpgrade(t *testing.T, fixture string, test func(*upgrade), changes ...func(*sim.Leader)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		store := ledgertest.NewMemory()
		loadFixture(t, store, fixture)
		loaded, err := ledger.New(store, "").Load(t.Context())
		must(t, err)
		time.Sleep(time.Until(loaded.SavedAt) + time.Minute)
		u := &upgrade{dispatcher: restoredSinks(t, loaded), saved: loaded.Watch.State.Clone(), known: map[string]bool{}}
		u.Leader = &sim.Leader{T: t, Now: time.Now(), Version: 1e6, Migrated: u.dispatcher.Migrated(), AlertsOnRetries: true}
		u.newNotifications()
		for uid, c := range u.saved.CronJobs {
			u.CronJobs = append(u.CronJobs, cronJobOf(uid, c))
		}
		for _, change := range changes {
			change(u.Leader)
		}
		saved := loaded.Watch.State // the simulated leader watches all namespaces
		saved.Scope, _ = state.NewScope(nil, nil, "")
		saved.Cursors = map[string]state.Cursor{"": saved.Cursors["fixture"]}
		u.Begin(saved)
		u.CatchUp()
		u.Pass(10 * time.Second)
		u.passOnChanges()
		u.dispatcher.CaughtUp(u.Alerts())
		test(u)
	})
}

func cronJobOf(uid string, c state.CronJob) *batchv1.CronJob {
	cronJob := &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name, UID: types.UID(uid), Generation: c.Generation, CreationTimestamp: metav1.NewTime(c.CreatedAt)},
		Spec:       batchv1.CronJobSpec{Schedule: c.Schedule, Suspend: &c.Suspended},
	}
	if c.Annotations != nil && c.SuccessWithin != "" {
		sim.WithAnnotation("success-within", c.SuccessWithin)(cronJob)
	}
	return cronJob
}

func (u *upgrade) passOnChanges() {
	for _, alert := range u.Changed {
		u.dispatcher.Update(alert)
	}
	u.Changed = nil
}

// newNotifications returns "sink action key" for each that has been queued since the last call, sorted.
func (u *upgrade) newNotifications() (all []string) {
	for _, page := range u.dispatcher.Undelivered() {
		var saved struct {
			Sink   string
			Events []struct {
				Alert struct{ Action, ID, Key string }
			}
		}
		text, err := page.MarshalBinary()
		must(u.T, err)
		must(u.T, json.Unmarshal(text, &saved))
		for _, e := range saved.Events {
			if told := saved.Sink + " " + e.Alert.Action + " " + e.Alert.Key; e.Alert.ID != "" && !u.known[told+e.Alert.ID] {
				u.known[told+e.Alert.ID], all = true, append(all, told)
			}
		}
	}
	slices.Sort(all)
	return all
}

// wantTold takes "action key", sorted, for all that each of the sinks "chat" and "pager" has been told since the last call.
func (u *upgrade) wantTold(each ...string) {
	u.Helper()
	u.passOnChanges()
	got := slices.DeleteFunc(u.newNotifications(), func(told string) bool { return strings.HasPrefix(told, "held ") })
	var want []string
	for _, sink := range []string{"chat ", "pager "} {
		for _, told := range each {
			want = append(want, sink+told)
		}
	}
	if !slices.Equal(got, want) {
		u.Errorf("the sinks were told %q, want %q", got, want)
	}
}

// wantAlerts takes the state of each, by "kind/name".
func (u *upgrade) wantAlerts(want map[string]event.State) {
	u.Helper()
	got := map[string]event.State{}
	for _, alert := range u.Alerts() {
		got[string(alert.Series.Kind)+"/"+alert.Series.Name] = alert.State
	}
	if !maps.Equal(got, want) {
		u.Errorf("the alerts are %v, want %v", got, want)
	}
}

func (u *upgrade) alert(name string) *event.AlertDetail {
	alerts := u.Alerts()
	return alerts[slices.IndexFunc(alerts, func(a *event.AlertDetail) bool { return a.Series.Name == name })]
}

func (u *upgrade) start(name string, changes ...sim.JobChange) *batchv1.Job {
	return u.StartJob(sim.Named(name), func(job *batchv1.Job) { job.Namespace = "fixture" }, sim.All(changes...))
}

func (u *upgrade) startRun(cronJob string) *batchv1.Job {
	owner := u.CronJobs[slices.IndexFunc(u.CronJobs, func(c *batchv1.CronJob) bool { return c.Name == cronJob })]
	return u.start(cronJob+"-by-hand", sim.RunOf(owner, "cronjob.kubernetes.io/instantiate", "manual"))
}

// unfinished returns a Job of the fixture, as its watch would show it.
func (u *upgrade) unfinished(name string) *batchv1.Job {
	for _, entry := range u.saved.Jobs {
		if old := entry.Job; old.Name == name {
			return sim.NewJob(old.UID, func(job *batchv1.Job) {
				job.Namespace, job.Name, job.GenerateName = old.Namespace, old.Name, old.GenerateName
				job.CreationTimestamp, job.Status.StartTime = metav1.NewTime(old.CreatedAt), new(metav1.NewTime(old.StartedAt))
				if old.Hook {
					asHook(job)
				}
			})
		}
	}
	u.Fatalf("the fixture has no unfinished Job %s", name)
	return nil
}

func asHook(job *batchv1.Job) {
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, "helm.sh/hook", "pre-upgrade")
}

func generatedFrom(prefix string) sim.JobChange {
	return func(job *batchv1.Job) { job.GenerateName = prefix }
}

func TestTheAlertsOfFormat3StayOpenAndEndUnderTheirOldKeys(t *testing.T) {
	afterUpgrade(t, "3", func(u *upgrade) {
		u.wantAlerts(map[string]event.State{"CronJob/backup": "failing", "CronJob/report": "stale", "Named/export": "failing", "Job/muted": "failing"})
		u.wantTold()
		u.Succeed(u.startRun("backup"))
		u.Succeed(u.startRun("report"))
		u.Succeed(u.start("export-again", sim.Annotated("series", "export")))
		u.wantTold("resolve test/fixture/backup", "resolve test/fixture/export", "resolve test/fixture/report")
	})
}

func TestAFailureThatWasMutedInFormat3IsToldWhenItsMuteEnds(t *testing.T) {
	afterUpgrade(t, "3", func(u *upgrade) {
		isMuted := func() bool { return u.alert("muted").Silenced != nil }
		until := time.Date(2026, 12, 30, 2, 51, 22, 0, time.UTC)
		u.PassTo(until.Add(-time.Second))
		if u.wantTold(); !isMuted() {
			t.Error("the mute has been lost")
		}
		u.Pass(time.Second)
		u.passOnChanges()
		if got := u.newNotifications(); !slices.Contains(got, "pager open test/fixture/Job/muted") || isMuted() {
			t.Errorf("at the mute's end the sinks were told %q", got)
		}
	})
}

func TestEveryKindOfAlertOfFormat3IsTakenOverWithoutAWord(t *testing.T) {
	afterUpgrade(t, "3-alerts", func(u *upgrade) {
		u.wantAlerts(map[string]event.State{
			"CronJob/backup": "failing", "CronJob/stale": "stale", "CronJob/late": "missed", "CronJob/flappy": "flapping", "CronJob/steadying": "flapping",
			"CronJob/twin-a": "failing", "Job/twin-a": "failing", "CronJob/twin-b": "failing", "Job/twin-b": "failing",
			"Job/lone": "failing", "Job/quiet": "failing", "Job/muted": "failing", "Job/render-pxxdc": "failing", "Job/render-xqf8t": "failing", "Hook/migrate-42": "failing",
			"Job/stuck": "stuck", "Job/import-xq8qg": "stuck", "Hook/seed-42": "stuck",
		})
		u.wantTold()
		if backup := u.alert("backup"); !backup.Since.Before(backup.Conditions[0].Event.Time) {
			t.Errorf("after two failures, the trouble is dated from the second: %s", backup.Since)
		}
		u.FailOver()
		u.wantTold()
		u.Succeed(u.unfinished("stuck"))
		u.Pass(time.Minute) // its verdict waits for its Pod
		u.Succeed(u.startRun("stale"))
		u.Succeed(u.startRun("late"))
		u.Succeed(u.start("lone"))
		u.wantTold("resolve test/fixture/late", "resolve test/fixture/lone", "resolve test/fixture/stale", "resolve test/fixture/stuck")
	}, withItsSilence)
}

func withItsSilence(l *sim.Leader) {
	l.Marks.Silences = []config.Silence{{Match: config.SilenceMatch{Series: config.Patterns{"quiet"}}, EndsAt: l.Now.Add(sim.Day)}}
}

func TestFlappingGoesOnAfterAnUpgrade(t *testing.T) {
	afterUpgrade(t, "3-alerts", func(u *upgrade) {
		u.Succeed(u.startRun("flappy"))
		u.Pass(20 * time.Minute)
		u.FailJob(u.startRun("flappy"), sim.OverLimit)
		u.passOnChanges()
		// Here "chat" is a webhook, and so another audience than the channel that was told.
		if got := u.newNotifications(); slices.ContainsFunc(got, func(told string) bool { return strings.HasPrefix(told, "pager ") }) {
			t.Errorf("the sinks were told %q", got)
		}
		u.Pass(15 * time.Minute)
		u.wantTold("resolve test/fixture/steadying") // its last run had succeeded
	}, withItsSilence)
}

// Format 3 kept only the latest failure: that of the Job twin-a, and that of the CronJob twin-b.
func TestAnIncidentThatAJobAndACronJobSharedEndsWithTheLastOfThem(t *testing.T) {
	for _, name := range []string{"twin-a", "twin-b"} {
		for _, isJobFirst := range []bool{true, false} {
			afterUpgrade(t, "3-alerts", func(u *upgrade) {
				first, last := u.startRun(name), u.start(name)
				if isJobFirst {
					first, last = last, first
				}
				u.Succeed(first)
				u.wantTold()
				u.Succeed(last)
				u.wantTold("resolve test/fixture/" + name)
			}, withItsSilence)
		}
	}
}

func TestAnOldAlertEndsWithASuccessOfTheSeriesThatItsNameNowJoins(t *testing.T) {
	afterUpgrade(t, "3-alerts", func(u *upgrade) {
		u.FailOver()
		u.Succeed(u.start("render"))
		u.Succeed(u.start("render-all-b4x7k", generatedFrom("render-all-")))
		u.Succeed(u.start("migrate-43"))
		u.Succeed(u.start("render-z9z9z", generatedFrom("render-"), sim.CreatedAt(0))) // it was there before they failed
		u.Succeed(u.start("import-b4x7k", generatedFrom("import-")))                   // the other is still stuck
		u.wantTold()
		u.Succeed(u.start("render-b4x7k", generatedFrom("render-")))
		u.Succeed(u.start("migrate-44", asHook))
		u.wantTold("resolve test/fixture/migrate-42", "resolve test/fixture/render-pxxdc", "resolve test/fixture/render-xqf8t")
	}, withItsSilence)
}

func TestARunThatWasStuckInFormat3StaysInItsSeries(t *testing.T) {
	afterUpgrade(t, "3-alerts", func(u *upgrade) {
		generated, hook := u.unfinished("import-xq8qg"), u.unfinished("seed-42")
		u.SendJob(k8swatch.Modified, generated)
		u.SendJob(k8swatch.Modified, hook)
		u.FailOver()
		u.wantTold()
		u.Succeed(generated)
		u.Succeed(hook)
		u.Pass(time.Minute) // their verdicts wait for their Pods
		u.wantTold("resolve test/fixture/import-xq8qg", "resolve test/fixture/seed-42")
	}, withItsSilence)
}

func TestWithoutASinkForPeopleTheStreaksOfFormat3BecomeAlerts(t *testing.T) {
	withoutAlerts := func(l *sim.Leader) { l.Migrated, l.AlertsOnRetries = nil, false }
	want := map[string]event.State{"CronJob/backup": "failing", "CronJob/report": "stale", "Named/export": "failing", "Job/muted": "failing"}
	afterUpgrade(t, "3", func(u *upgrade) { u.wantAlerts(want) }, withoutAlerts)

	delete(want, "Job/muted") // a lone Job's alert would have expired
	afterUpgrade(t, "3", func(u *upgrade) { u.wantAlerts(want) }, withoutAlerts, func(l *sim.Leader) { l.Now = l.Now.Add(4 * sim.Day) })

	delete(want, "Named/export") // a sink may have passed over it for a label
	afterUpgrade(t, "3", func(u *upgrade) { u.wantAlerts(want) }, func(l *sim.Leader) { l.Migrated = nil })
}

func TestTheAlertsOfFormat4GoOnAsTheyWere(t *testing.T) {
	afterUpgrade(t, "4", func(u *upgrade) {
		u.wantAlerts(map[string]event.State{
			"CronJob/backup": "failing", "CronJob/report": "stale", "CronJob/late": "missed", "CronJob/sync": "flapping",
			"Generated/export": "failing", "Job/muted": "failing", "Job/typo": "stuck",
		})
		u.wantTold()
		if ack := u.alert("backup").Acknowledged; ack == nil || ack.Comment != "looking" {
			t.Errorf("the acknowledgement is %+v", ack)
		}
		u.Succeed(u.startRun("backup"))
		u.wantTold("resolve test/fixture/CronJob/backup")
	})
}
