package evaluator_test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

// recorded is a line of a file that `make test-node ARGS=-record` wrote. The first says what is wanted.
type recorded struct {
	EventTypes, Summary, Hint, Result string
	Cause                             *event.Cause

	At    time.Time
	Type  watch.EventType
	Job   *batchv1.Job
	Pod   *corev1.Pod
	Event *corev1.Event
}

func readStream(t *testing.T, path string) (lines []recorded) {
	t.Helper()
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		lines = append(lines, recorded{})
		err = cmp.Or(err, json.Unmarshal([]byte(line), &lines[len(lines)-1]))
	}
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

// delivery is one way in which a stream can reach the rules.
type delivery struct {
	jobLag, podLag time.Duration
	restarts       bool
}

func TestStreamsFromARealNode(t *testing.T) {
	paths, _ := filepath.Glob("../../../../test/testdata/streams/*.jsonl")
	if len(paths) < 40 {
		t.Fatalf("there are only %d recorded streams", len(paths))
	}
	for _, path := range paths {
		lines := readStream(t, path)
		for name, way := range map[string]delivery{
			"as recorded": {}, "Jobs lag": {jobLag: 1500 * time.Millisecond}, "Pods lag": {podLag: 1500 * time.Millisecond},
			"a new leader at each change": {restarts: true},
		} {
			t.Run(strings.TrimSuffix(filepath.Base(path), ".jsonl")+"/"+name, func(t *testing.T) {
				check(replay(t, slices.Clone(lines[1:]), way), lines[0], way)
			})
		}
	}
}

func replay(t *testing.T, changes []recorded, way delivery) *sim.Leader {
	t.Helper()
	for i := range changes {
		if changes[i].Job != nil {
			changes[i].At = changes[i].At.Add(way.jobLag)
		} else if changes[i].Pod != nil {
			changes[i].At = changes[i].At.Add(way.podLag)
		}
	}
	slices.SortStableFunc(changes, func(a, b recorded) int { return a.At.Compare(b.At) })
	l := sim.NewLeader(t, config.Watch{StuckAfter: time.Hour}, changes[0].At.Add(-time.Minute))
	for _, change := range changes {
		l.Pass(change.At.Sub(l.Now))
		if way.restarts {
			l.Restart(0)
			l.CatchUp()
		}
		switch {
		case change.Job != nil:
			l.SendJob(change.Type, change.Job)
		case change.Pod != nil:
			l.SendPod(change.Type, change.Pod)
		default:
			l.Events = append(l.Events, change.Event)
			if warning, isTelling := diagnose.ReadWarning(change.Event); isTelling {
				l.Warnings = append(l.Warnings, warning)
				l.Collect(l.ObserveWarning(warning, false, l.Now))
			}
		}
	}
	l.Pass(time.Minute)
	return l
}

func check(l *sim.Leader, want recorded, way delivery) {
	var words []string
	var last event.Event
	for _, n := range l.Notices {
		words = append(words, strings.TrimPrefix(n.Type.Short(), "job."))
		if n.Type.IsVerdict() && n.Data.Result != want.Result {
			l.Errorf("the result is %q, want %q", n.Data.Result, want.Result)
		}
		if n.Data.Cause != nil && (n.Type != event.JobRetrying || last.Type == "" || last.Type == event.JobRetrying) {
			last = n.Event
		}
	}
	got := last.Data
	if want.Hint != "" && (got.Cause == nil || !regexp.MustCompile(want.Hint).MatchString(got.Cause.Hint)) {
		l.Errorf("the cause is %+v, want the hint %q", got.Cause, want.Hint)
	}
	if way.podLag > 0 { // a success does not wait for the Pods, so what they show in its last moment goes unsaid
		want.EventTypes = strings.Replace(want.EventTypes, "unstuck succeeded", "(unstuck )?succeeded", 1)
	}
	if got := strings.Join(words, " "); !regexp.MustCompile("^" + want.EventTypes + "$").MatchString(got) {
		l.Errorf("got %q, want %q", got, want.EventTypes)
	}
	if !regexp.MustCompile(want.Summary).MatchString(got.Summary) {
		l.Errorf("the summary is %q, want %q", got.Summary, want.Summary)
	}
	if got.Reason == "ImagePull" { // the kubelet's own reason goes back and forth
		got.Cause.Reason = got.Reason
	}
	if diff := gocmp.Diff(want.Cause, got.Cause, cmpopts.IgnoreFields(event.Cause{}, "Pod", "Node", "Message", "Hint")); diff != "" {
		l.Errorf("the cause (-want +got):\n%s", diff)
	}
}
