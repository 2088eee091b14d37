//go:build node

package node

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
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
	job := s.job("talks", `n=$(ls /scratch | wc -l); touch /scratch/$n; for i in $(seq 300); do echo "attempt $n line $i"; done
		printf '\033[2Jno line break'; [ $n = 1 ] && sleep 10`, inPlace, scratch, retries(6))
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

func TestARestartAtAnyMomentLosesNoOutput(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// holdsPrevious picks the request for a log that is held back while the container restarts.
		holdsPrevious bool
		// refusals is how many requests for the previous run's log fail.
		refusals int32
	}{
		"before the previous run is asked for": {holdsPrevious: true},
		"before the present run is asked for":  {},
		"with a node that fails to answer":     {holdsPrevious: true, refusals: 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			r := &caseRun{site: s, job: s.create("restarts", `if [ -e /scratch/go ]; then echo second; sleep 3600; fi
				echo first; until [ -e /scratch/go ]; do sleep 0.2; done; exit 1`, inPlace, scratch, retries(6))}
			pod := r.awaitPod(isRunning)

			var asked atomic.Int32
			var isHolding atomic.Bool
			restarted := make(chan struct{})
			waiter := s.startThroughProxy(func(forward http.Handler, w http.ResponseWriter, request *http.Request) {
				previous := request.URL.Query().Has("previous")
				if strings.HasSuffix(request.URL.Path, "/log") && previous == c.holdsPrevious {
					isHolding.Store(true)
					select {
					case <-restarted:
					case <-s.ctx.Done():
					}
				}
				if previous && asked.Add(1) <= c.refusals {
					http.Error(w, "error dialing backend", http.StatusInternalServerError)
					return
				}
				forward.ServeHTTP(w, request)
			}, "wait", "--logs", r.job.Name)

			s.must(waiter.Until(s.ctx, "a request for the log", func() error { return await.That(isHolding.Load(), "none yet") }))
			_, _ = shared.Kubectl(s.ctx, "", "-n", s.namespace, "exec", pod, "--", "touch", "/scratch/go") // the container's end may cut it off
			r.awaitPod(func(pod *corev1.Pod) bool {
				return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.RestartCount == 1 && c.State.Running != nil })
			})
			close(restarted)
			s.must(waiter.Until(s.ctx, "the second run's line", func() error {
				return await.That(strings.Contains(waiter.Stdout.String(), "second\n"), "got %q", waiter.Stdout.String())
			}))
			if got := waiter.Stdout.String(); got != "first\nsecond\n" {
				t.Errorf("got %q", got)
			}
		})
	}
}

// startThroughProxy starts a command of the binary whose requests go to handle.
func (s *site) startThroughProxy(handle func(http.Handler, http.ResponseWriter, *http.Request), args ...string) *child.Process {
	s.Helper()
	config, stop, err := cluster.StartProxy(shared.Config, handle)
	s.must(err)
	s.Cleanup(stop)
	kubeconfig := filepath.Join(s.TempDir(), "kubeconfig")
	s.must(cluster.WriteKubeconfig(kubeconfig, config, s.namespace))
	process, err := child.Start([]string{"KUBECONFIG=" + kubeconfig}, binary, args...)
	s.must(err)
	s.Cleanup(process.Kill)
	return process
}
