package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/rules"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

type countingSink struct {
	sent atomic.Int64
	took chan struct{}
}

func (s *countingSink) Send(context.Context, sinks.Delivery) error {
	s.sent.Add(1)
	select {
	case s.took <- struct{}{}:
	default:
	}
	return nil
}

// jobUpdates is the updates that a watch gets for a Job that succeeds and is deleted. Three of the six give an event.
func jobUpdates(now metav1.Time) []k8swatch.Event {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "billing", Labels: map[string]string{
		batchv1.ControllerUidLabel: "7b0e5c1e-52c4-4a53-9d0b-3f6a1c2d9e41", "controller-uid": "7b0e5c1e-52c4-4a53-9d0b-3f6a1c2d9e41",
		batchv1.JobNameLabel: "invoices-29969400", "job-name": "invoices-29969400", "team": "billing",
	}}}
	job.Spec.Completions, job.Spec.Template.Spec.Containers = new(int32(1)), []corev1.Container{{Name: "main"}}
	var updates []k8swatch.Event
	next := func(change k8swatch.EventType) {
		updates = append(updates, k8swatch.Event{Type: change, Object: job.DeepCopy()})
	}
	next(k8swatch.Added)
	job.Status.StartTime, job.Status.Active = &now, 1
	next(k8swatch.Modified)
	job.Status.Ready = new(int32(1))
	next(k8swatch.Modified)
	for _, kind := range []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now, Reason: "CompletionsReached", Message: "Reached expected number of succeeded pods",
		})
		next(k8swatch.Modified)
	}
	next(k8swatch.Deleted)
	return updates
}

// BenchmarkRulesAndDispatcher takes decoded Job updates through the rules and the dispatcher, to a sink that does nothing.
func BenchmarkRulesAndDispatcher(b *testing.B) {
	sink, path := &countingSink{took: make(chan struct{}, 1)}, filepath.Join(b.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte("sinks: [{name: nothing, counting: }]"), 0o600); err != nil {
		b.Fatal(err)
	}
	cfg, dispatcher, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{{Name: "counting", Parallel: 8, New: func(sinks.Setup) sinks.Sink { return sink }}}})
	if err != nil {
		b.Fatal(err)
	}
	go dispatcher.Run(b.Context())
	env, err := tracker.NewEnv(cfg, slog.New(slog.DiscardHandler), nil)
	if err != nil {
		b.Fatal(err)
	}
	env.ReportsAll = true
	var accepted int64
	t := env.NewTracker(b.Context(), state.State{}, func(n event.Notice) {
		accepted++
		dispatcher.Accept(event.Notice{Event: n.Event})
	})
	jobs, updates := t.NewJobFeed(nil, ""), jobUpdates(metav1.Now())
	for kind := rules.JobFeed; kind <= rules.WarningFeed; kind++ {
		t.Evaluator.SetFeed("", kind, rules.Current, time.Now().Add(-time.Minute))
	}
	catchUp := func(slack int64) {
		for accepted-sink.sent.Load() > slack {
			<-sink.took
		}
	}

	b.ReportAllocs()
	b.ResetTimer()
	var name string
	for i := range b.N {
		if i%len(updates) == 0 {
			name = fmt.Sprintf("7b0e5c1e-52c4-4a53-9d0b-%012d", i)
			catchUp(100)
		}
		update := updates[i%len(updates)]
		job, _ := update.Object.(*batchv1.Job)
		job.Name, job.UID, job.ResourceVersion = name, types.UID(name), strconv.Itoa(i+1)
		jobs.Changed(update.Type, job)
	}
	catchUp(0)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "updates/s")
	b.ReportMetric(float64(accepted)/float64(b.N), "events/op")
}
