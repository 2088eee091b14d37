// Package workloads tests batch work other than Jobs: with the real JobSet controller and KubeRay operator,
// and for the other presets with their controllers' statuses, held against the real CRDs. Run it with `make test-workloads`.
package workloads

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/workloads"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestMain(m *testing.M) { harness.Main(m) }

// env is an install that watches some workloads with the chart's rights for them, and has a pager.
type env struct {
	*harness.Env
	pager *pagerdutyapi.Server
}

// installs holds, by preset, the installing of its CRDs on the shared control plane.
var installs sync.Map

// withPresets installs their CRDs, and watches them.
func withPresets(t *testing.T, presets ...string) env {
	e := newEnv(harness.New(t))
	e.install(presets...)
	e.watch("[" + strings.Join(presets, ", ") + "]")
	return e
}

func newEnv(base *harness.Env) env {
	e := env{base, pagerdutyapi.Start()}
	e.Cleanup(e.pager.Close)
	e.Sinks = append(e.Sinks, e.pager.Sink("pager"))
	return e
}

func (e env) install(presets ...string) {
	e.Helper()
	for _, preset := range presets {
		once, _ := installs.LoadOrStore(preset, sync.OnceValue(func() error { return workloads.InstallPreset(context.Background(), e.Cluster, preset) }))
		e.Must(once.(func() error)())
	}
}

// watch takes the value of watch.workloads.
func (e env) watch(list string) {
	e.Helper()
	e.Must(e.Account.Grant(e.Context(), cluster.WatchRoleWith(list), e.Namespace))
	e.AddWatchSettings("workloads: " + list)
}

// create gives the object each status in turn.
func (e env) create(manifest string, statuses ...string) *workloads.Object {
	e.Helper()
	o, err := workloads.Create(e.Context(), e.Cluster, e.Namespace, manifest)
	e.Must(err)
	e.set(o, statuses...)
	return o
}

func (e env) set(o *workloads.Object, statuses ...string) {
	e.Helper()
	for _, status := range statuses {
		e.Must(o.SetStatus(e.Context(), status))
	}
}

// eventsOf returns those that the hook has got about one object, each ID once.
func (e env) eventsOf(kind, name string) (events []event.Event) {
	for _, got := range e.Hook.Events() {
		isRepeat := slices.ContainsFunc(events, func(earlier event.Event) bool { return earlier.ID == got.ID })
		if job := got.Data.Job; job != nil && job.Kind == kind && job.Name == name && got.Type != event.JobProgress && !isRepeat {
			events = append(events, got)
		}
	}
	return events
}

// want waits until an object has had as many events as types lists, which must be those, and returns the last.
func (e env) want(kind, name, types string) event.Event {
	e.Helper()
	var events []event.Event
	e.Until(types+" of "+name, func() error {
		events = e.eventsOf(kind, name)
		return await.That(len(events) >= len(strings.Fields(types)), "the hook has %v", harness.GroupByJob(e.Hook.Events()))
	})
	e.WantEvents(events, harness.EventsByJob{name: types})
	return events[len(events)-1]
}

// wantPages waits until the pager has had as many requests as want lists. Each is an action and a series.
func (e env) wantPages(d *daemon.Daemon, want ...string) {
	e.Helper()
	e.Until("the pages", func() error { return await.That(len(e.pager.Events()) >= len(want), "there are %+v", e.pager.Events()) })
	e.AwaitDelivered(d, e.Namespace)
	e.AwaitMetric(d, "jobherald_queue_depth", 0)
	var got []string
	for _, page := range e.pager.Events() {
		got = append(got, page.Action+" "+page.DedupKey[strings.LastIndexByte(page.DedupKey, '/')+1:])
	}
	harness.WantEqual(e.Env, "what the pager got", strings.Join(got, ", "), strings.Join(want, ", "))
}

func (e env) wantSummary(got event.Event, parts ...string) {
	e.Helper()
	for _, part := range parts {
		if !strings.Contains(got.Data.Summary, part) {
			e.Errorf("%q lacks %q", got.Data.Summary, part)
		}
	}
}

// awaitStatus waits until `jobherald status` says text, or no longer does.
func (e env) awaitStatus(text string, isSaid bool) {
	e.Helper()
	e.Until("status", func() error {
		got := e.ExecAsAdmin("status")
		return await.That(strings.Contains(got.Stdout, text) == isSaid, "it says:\n%s%s", got.Stdout, got.Stderr)
	})
}
