package evaluator_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

var asksForResult = annotated("result", "termination-message")

// answer gives the Job a Pod that succeeds.
func (l *live) answer(job *batchv1.Job, message string, changes ...podChange) *corev1.Pod {
	pod := l.newPod(job, changes...)
	l.sendPod(watch.Modified, pod, l.exitsWith("main", 0, message))
	return pod
}

func (l *live) succeedWith(job *batchv1.Job, pods int32) {
	l.sendJob(watch.Modified, job, l.setCondition(batchv1.JobComplete), func(job *batchv1.Job) { job.Status.Succeeded = pods })
}

func (l *live) wantResult(want string) event.Event {
	l.Helper()
	e := l.want("succeeded")
	if e.Data.Result != want {
		l.Errorf("the result is %.100q, want %.100q", e.Data.Result, want)
	}
	return e
}

func (l *live) listPods(pods ...*corev1.Pod) {
	listing := l.ListPods("")
	for _, pod := range pods {
		listing.Add([]diagnose.Observation{diagnose.Read(pod, false)})
	}
	l.collect(listing.Finish(l.next(), l.now))
}

// unwatched is another leader, for making Pods that this one does not see.
func (l *live) unwatched() *live { return newLive(l.T, config.Watch{}, l.now) }

func TestAResultIsPassedOnAsItWasWritten(t *testing.T) {
	const written = "{\"token\": \"abc\", \"rows\": 42}\r\n\x00\x1b[31m é\n"
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a", asksForResult)
	l.answer(job, written)
	l.succeedWith(job, 1)
	if e := l.wantResult(written); e.Data.Truncated || strings.Contains(e.Data.Summary, "rows") {
		t.Errorf("got %+v", e.Data)
	}
}

func TestOnlyAJobThatAsksWaitsTenSecondsForItsPod(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	plain, misspelt := l.start("plain"), l.start("misspelt", annotated("result", "termination-log"))
	late, never := l.start("late", asksForResult), l.start("never", asksForResult)
	for _, job := range []*batchv1.Job{plain, misspelt} {
		l.answer(job, "private")
		l.newPod(job, runs("main"))
		l.succeedWith(job, 2)
		l.pass(2 * time.Second) // as any success does, for its cause
		l.wantResult("")
	}
	if bad := l.JobProblems(workload.FromJob(l.start("b", annotated("result", "true")), nil)); len(bad) != 1 || !strings.Contains(bad[0].Problem, `must be "termination-message"`) {
		t.Errorf("the problems are %v", bad)
	}

	l.succeedWith(late, 1)
	l.succeedWith(never, 1)
	l.pass(9 * time.Second)
	l.answer(late, "42")
	l.wantResult("42")
	l.wantAfter(time.Second, "succeeded")
}

func TestASuccessDoesNotWaitWhereNoResultCanCome(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	silent := l.start("silent", asksForResult)
	l.answer(silent, "")
	l.succeedWith(silent, 1)
	l.wantResult("")
	l.succeedWith(l.start("nothing-to-do", asksForResult, func(job *batchv1.Job) { job.Spec.Completions = new(int32(0)) }), 0)
	l.wantResult("")
	l.succeedWith(l.start("elsewhere", asksForResult, func(job *batchv1.Job) { job.Spec.ManagedBy = new("example.com/other") }), 1)
	l.wantResult("")

	l.succeedWith(l.start("unreadable", asksForResult), 1)
	l.SetFeed("", rules.PodFeed, rules.Refused, l.now)
	l.pass(0)
	l.wantResult("")
}

func TestAResultSurvivesTheLeaderAndATTLOfZero(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	first, second := l.start("pod-first", asksForResult), l.start("job-first", asksForResult)
	l.sendPod(watch.Deleted, l.answer(first, "one"))
	l.succeedWith(second, 1)
	l.sendJob(watch.Deleted, second)
	l.restart(time.Hour)
	l.pass(5 * time.Second)
	l.succeedWith(first, 1)
	l.wantResult("one")
	l.answer(second, "two")
	if l.want("succeeded deleted"); l.notices[1].Data.Result != "two" || l.notices[2].Data.Result != "" {
		t.Errorf("got %+v", l.notices[1:])
	}
}

func TestAMessageIsKeptOnlyUntilItsJobIsKnownNotToAsk(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	asks, plain := newJob("asks", asksForResult), newJob("plain")
	asks.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main"}}
	l.answer(asks, "42")
	l.answer(plain, "private")
	l.sendJob(watch.Added, asks)
	l.sendJob(watch.Added, plain)
	l.answer(plain, "private")
	if saved, _ := json.Marshal(l.Snapshot()); strings.Contains(string(saved), "private") {
		t.Errorf("it saves %s", saved)
	}
	l.succeedWith(asks, 1)
	l.wantResult("42")
}

func TestTheResultIsThatOfTheWork(t *testing.T) {
	for name, c := range map[string]struct {
		template, named, want string
		silent                []string
	}{
		"not of an injected container":      {template: "main", want: "main"},
		"even if only the sidecar writes":   {template: "main", silent: []string{"main"}},
		"not of a known sidecar":            {template: "envoy main", want: "main"},
		"of the first worker":               {template: "other main", want: "other"},
		"of the first worker that has one":  {template: "other main", silent: []string{"other"}, want: "main"},
		"of the container that is named so": {template: "other main", named: "main", want: "main"},
	} {
		t.Run(name, func(t *testing.T) {
			l, names := newLive(t, config.Watch{}, epoch), strings.Fields(c.template)
			job := l.start("a", asksForResult, annotated("main-container", c.named), func(job *batchv1.Job) {
				job.Spec.Template.Spec.Containers = nil
				for _, name := range names {
					job.Spec.Template.Spec.Containers = append(job.Spec.Template.Spec.Containers, corev1.Container{Name: name})
				}
			})
			var ends []podChange
			for _, name := range append(names, "injected") {
				ends = append(ends, l.exitsWith(name, 0, name))
				if slices.Contains(c.silent, name) {
					ends = append(ends, l.exits(name, 0))
				}
			}
			l.sendPod(watch.Modified, l.newPod(job), ends...)
			l.succeedWith(job, 1)
			l.wantResult(c.want)
		})
	}
}

func TestAFailedOrDeletedAttemptLeavesNoResult(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a", asksForResult)
	l.sendPod(watch.Modified, l.newPod(job), l.exitsWith("main", 1, "broken"))
	deleted := l.newPod(job, runs("main"))
	l.sendPod(watch.Modified, deleted, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(l.stamp()) })
	l.sendPod(watch.Modified, deleted, l.exitsWith("main", 0, "half done"))
	l.answer(job, "")
	l.pass(time.Hour)
	l.want("retrying:1 retrying:Deleted")
	l.succeedWith(job, 1)
	l.wantResult("")
}

func TestOfSeveralPodsTheLowestIndexOrElseTheLastGivesTheResult(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	indexed, queue := l.start("indexed", asksForResult), l.start("queue", asksForResult)
	l.succeedWith(indexed, 4)
	l.answer(indexed, "", ofIndex(0))
	for _, index := range []int{10, 2, 3} {
		l.pass(time.Second)
		l.want("")
		l.answer(indexed, fmt.Sprint(index), ofIndex(index))
	}
	l.wantResult("2")

	slow, earlyEnd := l.newPod(queue), l.exitsWith("main", 0, "seen last")
	for _, message := range []string{"first", "last", ""} {
		l.pass(time.Second)
		l.answer(queue, message)
	}
	l.sendPod(watch.Modified, slow, earlyEnd)
	l.succeedWith(queue, 4)
	l.wantResult("last")
}

func TestAListOfPodsGivesTheResultAndCountsEachPodOnce(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	job := l.start("a", asksForResult)
	watched := l.answer(job, "", ofIndex(2))
	missed := l.unwatched().answer(job, "listed", ofIndex(1))
	l.listPods(watched, missed)
	l.listPods(watched, missed)
	l.succeedWith(job, 3)
	l.want("")
	l.answer(job, "later", ofIndex(3))
	l.wantResult("listed")
}

func TestACommandFindsTheResultOfARunWhoseCronJobAsks(t *testing.T) {
	l := newLive(t, config.Watch{}, epoch)
	l.reportsAll = true
	l.begin(state.State{})
	cronJob := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "c", UID: "c", Annotations: map[string]string{"jobherald/result": "termination-message"}}}
	job := l.start("a", func(job *batchv1.Job) {
		job.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
	})
	l.succeedWith(job, 1)
	l.listPods(l.unwatched().answer(job, "42"))
	l.want("")
	l.cronJobs = append(l.cronJobs, cronJob)
	l.catchUp()
	l.pass(0)
	l.wantResult("42")
}

func TestOnlyAClearlyLaterFailureOfItsSeriesEndsASuccessesWait(t *testing.T) {
	l, series := newLive(t, config.Watch{}, epoch), annotated("series", "sums")
	finish := func(name string, end func(int) change) {
		l.sendJob(watch.Modified, l.start(name, series), end(int(l.now.Sub(epoch)/time.Second)))
	}
	job := l.start("a", asksForResult, series)
	l.succeedWith(job, 1)
	finish("beside", completeAt)
	finish("failed-beside", failedAt)
	l.want("succeeded failed")
	l.answer(job, "42")
	l.wantResult("42")

	l.succeedWith(l.start("b", asksForResult, series), 1)
	l.pass(3 * time.Second)
	finish("later", failedAt)
	l.want("succeeded failed")
}

func TestAResultThatFillsTheLimitIsMarked(t *testing.T) {
	for _, c := range []struct {
		written, containers, want int
		isTruncated               bool
	}{{4095, 1, 4095, false}, {4096, 1, 4096, true}, {100_000, 1, 4096, true}, {3071, 4, 3071, false}, {3072, 4, 3072, true}} {
		l := newLive(t, config.Watch{}, epoch)
		job := l.start("a", asksForResult)
		l.answer(job, strings.Repeat("x", c.written), func(pod *corev1.Pod) { pod.Spec.InitContainers = make([]corev1.Container, c.containers-1) })
		l.succeedWith(job, 1)
		if got := l.wantResult(strings.Repeat("x", c.want)).Data.Truncated; got != c.isTruncated {
			t.Errorf("%+v: truncated is %t", c, got)
		}
	}
}

func TestNoResultMakesAnEventOver64KiB(t *testing.T) {
	l, worst := newLive(t, config.Watch{}, epoch), strings.Repeat("<", 4095)
	job := l.start("a", asksForResult, func(job *batchv1.Job) {
		job.Labels = map[string]string{}
		for i := range 1000 {
			job.Labels[fmt.Sprint("label-", i)] = strings.Repeat("x", 63)
		}
	})
	l.answer(job, worst)
	l.sendJob(watch.Modified, job, completeAt(1), func(job *batchv1.Job) { job.Status.Conditions[0].Message = worst })
	e := l.want("succeeded")
	if body, _ := json.Marshal(e); len(body) > 64<<10 || !e.Data.Truncated || !strings.HasPrefix(e.Data.Result, worst[:1000]) {
		t.Errorf("the event has %d bytes, and its result %d", len(body), len(e.Data.Result))
	}
}
