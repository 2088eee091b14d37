//go:build node

package node

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestPrintedProgressNeedsBothSidesAndSurvivesBadLines(t *testing.T) {
	s := newSite(t)
	off, on := s.startDaemon("progressFromLogs: false"), s.startDaemon("progressFromLogs: true")
	const script = `for i in $(seq 500); do echo "::progress::$i/1000 step $i"; done
		echo ::progress::2000/1000; echo "::progress::999/1000 $(yes long | head -c 300000 | tr -d '\n')"
		echo "::progress::600/1000 waiting"; until [ -e /tmp/go ]; do sleep 0.2; done; echo ::progress::1000/1000`
	runs := []*caseRun{
		{s, s.create("asks", script, jobs.Annotated("jobherald/progress", "logs")), []watched{off, on}},
		{s, s.create("does-not-ask", script), []watched{off, on}},
	}
	s.must(await.Until(s.ctx, "the newest line", func() error {
		return await.That(slices.ContainsFunc(on.about("asks"), func(e event.Event) bool {
			return e.Data.Progress != nil && *e.Data.Progress == event.Progress{Done: 600, Total: 1000, Note: "waiting"}
		}), "got %s", on.story("asks"))
	}))
	for _, r := range runs {
		s.kubectl("exec", r.awaitPod(isRunning), "--", "touch", "/tmp/go")
		r.awaitEvent(event.JobSucceeded)
	}
	for _, story := range []string{off.story("asks"), on.story("does-not-ask")} {
		if story != "started succeeded" {
			t.Errorf("without consent, got %q", story)
		}
	}
	if story := on.story("asks"); strings.Count(story, "progress") > 10 || !strings.HasSuffix(story, "progress succeeded") {
		t.Errorf("got %q", story)
	}
}

func TestATalkativeSidecarDoesNotKeepSubmitFromFailingOnStuck(t *testing.T) {
	s := newSite(t)
	manifest, err := yaml.Marshal(s.job("hangs", "true", impatient, beside("envoy", "while :; do echo alive; sleep 0.2; done")))
	s.must(err)
	got, err := child.OutputWithInput(s.ctx, string(manifest), shared.ClientEnv(), binary, "submit", "--logs", "--fail-on-stuck", "--timeout", "3m", "-f", "-")
	if err == nil || !strings.Contains(err.Error(), "exit status 5") || strings.Count(got, "alive\n") > 600 || !strings.Contains(got, "sidecar envoy keeps") {
		t.Errorf("got %v", err)
	}
}

func TestSubmitStreamsEachAttemptOnceAndWithoutEscapeCodes(t *testing.T) {
	s := newSite(t)
	// The kubelet drops the first attempt's log when the second ends, so that one takes its time.
	// Each lingers a little, or a busy containerd could drop the end of its burst.
	job := s.job("talks", `n=$(ls /scratch | wc -l); touch /scratch/$n; for i in $(seq 300); do echo "attempt $n line $i"; done
		printf '\033[2Jno line break'; sleep 1; [ $n = 1 ] && sleep 10`, inPlace, scratch, retries(6))
	manifest, err := yaml.Marshal(job)
	s.must(err)
	got, err := child.OutputWithInput(s.ctx, string(manifest), shared.ClientEnv(), binary, "submit", "--logs", "-f", "-")
	s.must(err)
	var want strings.Builder
	for attempt := range 2 {
		for line := range 300 {
			fmt.Fprintf(&want, "attempt %d line %d\n", attempt, line+1)
		}
		want.WriteString("no line break\n")
	}
	if verdict, ok := strings.CutPrefix(got, want.String()); !ok || !strings.HasPrefix(verdict, "Job "+s.namespace+"/talks succeeded") {
		t.Errorf("got %d lines:\n%s", strings.Count(got, "\n"), got)
	}
}
