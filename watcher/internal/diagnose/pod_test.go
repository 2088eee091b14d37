package diagnose_test

import (
	"strings"
	"testing"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

// These are states that a watch shows only by chance, and a list at any time. The recorded streams cover the usual ones.
func TestWhatOneLookAtAPodBlames(t *testing.T) {
	const (
		deleted     = `, deletionTimestamp: "2026-01-01T00:01:30Z", deletionGracePeriodSeconds: 30`
		early, late = `finishedAt: "2026-01-01T00:00:10Z"`, `finishedAt: "2026-01-01T00:01:01Z"`
		crashing    = `initContainerStatuses: [{name: proxy, restartCount: 1, state: {waiting: {}}, lastState: {terminated: {exitCode: 2}}}]`
	)
	main := func(terminated string) string {
		return "containerStatuses: [{name: main, state: {terminated: {" + terminated + "}}}]"
	}
	for name, c := range map[string]struct{ metadata, policy, status, want string }{
		"a failure before the deletion":   {deleted, "Never", main("exitCode: 1, " + early), "container main exited with code 1"},
		"an exit after it":                {deleted, "Never", main("exitCode: 1, " + late), ""},
		"a kill, whatever the times":      {deleted, "Never", main("exitCode: 137, " + early), ""},
		"out of memory, even after it":    {deleted, "Never", main("exitCode: 137, reason: OOMKilled, " + late), "container main ran out of memory"},
		"a sidecar's shutdown":            {"", "OnFailure", `initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 137}}}]`, ""},
		"a sidecar's crash that counts":   {"", "OnFailure", crashing, "init container proxy failed and was restarted; init container proxy exited with code 2"},
		"a sidecar's crash that does not": {"", "Never", crashing + ", phase: Running", ""},
		"the kubelet's eviction":          {"", "OnFailure", main("exitCode: 137") + ", phase: Failed, reason: Evicted, message: low", "Pod p was evicted: low"},
		"a node that refuses it":          {"", "Never", "phase: Failed, reason: OutOfcpu", "Pod p was refused or stopped by its node (OutOfcpu)"},
	} {
		var got []string
		for _, failure := range observed(t, c.metadata, c.policy, c.status).Failures {
			got = append(got, diagnose.ExplainFailure(&failure).Sentence)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}

	blocked := observed(t, "", "Never", crashing+", phase: Pending, containerStatuses: [{name: main, state: {waiting: {reason: PodInitializing}}}]")
	if got := diagnose.ExplainWaiting(blocked.Waiting, blocked.Pod).Sentence; got != "Pod p does not start: the sidecar proxy keeps exiting" {
		t.Errorf("a sidecar that keeps the work from starting gives %q", got)
	}
}

func observed(t *testing.T, metadata, policy, status string) diagnose.Observation {
	t.Helper()
	return read(t, metadata, "nodeName: node, restartPolicy: "+policy+", initContainers: [{name: proxy, restartPolicy: Always}], containers: [{name: main}]", status)
}
