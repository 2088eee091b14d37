package notify_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

// slowPager takes 100 notifications a minute, and has the incidents that they leave open.
type slowPager struct {
	*harness
	incidents map[string]alert.Action // the last action, by key
}

func runSlowPager(t *testing.T, scenario func(slowPager)) {
	run(t, event.SeriesJob, "", func(h *harness) {
		h.alerting.GroupsStorms, h.pause = true, 600*time.Millisecond
		scenario(slowPager{h, map[string]alert.Action{}})
	})
}

// each sends an event for so many series of a namespace, with a gap between them.
func (p slowPager) each(namespace string, count int, eventType event.Type, gap time.Duration) {
	for i := range count {
		name := fmt.Sprint("job-", i)
		p.watcher.Accept(p.notice(namespace+name, eventType, func(d *event.Data) { d.Job.Namespace, d.Series.Name = namespace, name }))
		time.Sleep(gap)
	}
}

func (p slowPager) settle() map[string]alert.Action {
	p.wait(10 * time.Minute)
	for _, n := range p.told() {
		p.incidents[n.Alert.Key] = n.Alert.Action
	}
	maps.DeleteFunc(p.incidents, func(_ string, action alert.Action) bool { return action == alert.Resolve })
	return p.incidents
}

func TestAPagerGetsOneIncidentForTheRestOfAStorm(t *testing.T) {
	runSlowPager(t, func(p slowPager) {
		p.each("ci", 1000, event.JobFailed, 100*time.Millisecond)
		p.each("quiet", 1, event.JobFailed, 0)
		open := p.settle()
		if open["prod/ci"] != alert.Open || open["prod/quiet/Job/job-0"] != alert.Open || len(open) > 100 {
			p.Fatalf("%d are open, and the storm is %q", len(open), open["prod/ci"])
		}

		p.watcher.Acknowledge("ci/job-99*", "ana", "")
		if open := p.settle(); open["prod/ci"] != alert.Open {
			p.Error("the storm is acknowledged with only a few of its alerts")
		}
		p.watcher.Acknowledge("ci/*", "ana", "")
		if open := p.settle(); open["prod/ci"] != alert.Acknowledge {
			p.Error("the storm is not acknowledged")
		}

		p.each("ci", 999, event.JobSucceeded, 0)
		if open := p.settle(); len(open) != 2 || open["prod/ci"] == "" {
			p.Errorf("with one alert of the storm left, these are open: %v", open)
		}
		p.each("ci", 1000, event.JobSucceeded, 0)
		if open := p.settle(); len(open) != 1 {
			p.Errorf("in the end these are open: %v", open)
		}
	})
}

func TestAPagerThatKeepsUpGetsAnIncidentForEach(t *testing.T) {
	runSlowPager(t, func(p slowPager) {
		p.each("ci", 200, event.JobFailed, time.Second)
		if open := p.settle(); len(open) != 200 || open["prod/ci"] != "" {
			p.Errorf("%d are open", len(open))
		}
	})
}

func (p slowPager) one(run, series string, eventType event.Type) {
	p.watcher.Accept(p.notice(run, eventType, func(d *event.Data) { d.Job.Namespace, d.Series.Name = "ci", series }))
}

func TestAnAlertThatLeavesAnOldStormDoesNotBeginItAgain(t *testing.T) {
	runSlowPager(t, func(p slowPager) {
		p.each("ci", 200, event.JobFailed, 0)
		p.settle()
		p.one("again", "job-199", event.JobStuck)
		p.one("new", "payroll", event.JobFailed)
		if open := p.settle(); open["prod/ci/Job/job-199"] != alert.Open || open["prod/ci/Job/payroll"] != alert.Open || open["prod/ci"] != alert.Open {
			p.Errorf("these are open: %v", open)
		}
	})
}

func TestAnIncidentEndsThoughTheNextAlertOfItsSeriesJoinsAStorm(t *testing.T) {
	runSlowPager(t, func(p slowPager) {
		p.one("first", "mine", event.JobFailed)
		p.settle()
		p.reload("name: other, match: {namespaces: [none]}")
		p.one("second", "mine", event.JobSucceeded)
		time.Sleep(35 * time.Minute)
		p.each("ci", 100, event.JobFailed, time.Second)
		p.one("third", "mine", event.JobFailed)
		p.reload("name: it")
		if open := p.settle(); open["prod/ci/Job/mine"] != "" || open["prod/ci"] == "" {
			p.Errorf("these are open: %v", open)
		}
	})
}
