package evaluator_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

// What Argo's controller writes. `argo retry` writes the first again.
const (
	argoRunning   = `status: {phase: Running, startedAt: $NOW, finishedAt: null, message: null}`
	argoSucceeded = `status: {phase: Succeeded, finishedAt: $NOW}`
	argoFailed    = `status: {phase: Failed, finishedAt: $NOW, message: "child 'load' failed"}`
)

// cluster has objects of described kinds.
type cluster struct{ *sim.Leader }

func watching(t *testing.T, presets ...string) cluster {
	c := cluster{sim.NewLeader(t, sim.Watching(presets...), sim.Epoch)}
	c.Pass(time.Second)
	return c
}

// play makes each write a minute after the one before, and lets a verdict's wait for its cause pass.
func (c cluster) play(o sim.Object, patches ...string) {
	c.Helper()
	for _, patch := range patches {
		c.Pass(time.Minute)
		c.Patch(o, patch)
	}
	c.Pass(rules.CauseWait)
}

func (c cluster) startWorkflow(name string) sim.Object {
	c.Helper()
	o := c.Create("Workflow", name, "{}", argoRunning)
	c.Want("started")
	return o
}

func (c cluster) newStep(workflow sim.Object, name string, changes ...sim.PodChange) *corev1.Pod {
	return c.NewLabelledPod(workflow.GetName()+"-"+name, map[string]string{"workflows.argoproj.io/workflow": workflow.GetName()}, changes...)
}

func (c cluster) wantDistinctIDs() {
	c.Helper()
	seen := map[string]bool{}
	for _, n := range c.Notices {
		if seen[n.ID] {
			c.Errorf("two events have the ID %s", n.ID)
		}
		seen[n.ID] = true
	}
}

func (c cluster) wantSummary(events string, parts ...string) {
	c.Helper()
	summary := c.Want(events).Data.Summary
	for _, part := range parts {
		if !strings.Contains(summary, part) {
			c.Errorf("%q lacks %q", summary, part)
		}
	}
}

// describeAnew hands over to a leader whose first kind has another expression.
func (c cluster) describeAnew(set func(*config.Workload) error) {
	c.Helper()
	c.Settings.Workloads = slices.Clone(c.Settings.Workloads)
	if err := set(&c.Settings.Workloads[0]); err != nil {
		c.Fatal(err)
	}
	c.FailOver()
	c.Pass(rules.CauseWait)
}

func failedIs(source string) func(*config.Workload) error {
	return func(w *config.Workload) error { return w.Failed.UnmarshalText([]byte(source)) }
}
