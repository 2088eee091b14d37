package state_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

func TestJobsShareOnlyWhatIsEqual(t *testing.T) {
	newJob := func(team string, containers ...string) *state.Job {
		return &state.Job{
			Labels: map[string]string{"app": "export", "team": team},
			Template: &state.Template{
				Containers: containers, Owner: &event.Owner{Name: team}, Annotations: &state.Annotations{Series: team}, BackoffLimit: new(int32(len(team))),
			},
		}
	}
	var interner state.Interner
	first, twin, other := newJob("billing", "a", "b"), newJob("billing", "a", "b"), newJob("shop", "a,b")
	for _, job := range []*state.Job{first, twin, other} {
		interner.Job(job)
	}
	if !reflect.DeepEqual(twin, newJob("billing", "a", "b")) || !reflect.DeepEqual(other, newJob("shop", "a,b")) {
		t.Errorf("a Job has changed: %+v, %+v", twin, other)
	}
	sharesLabels := reflect.ValueOf(first.Labels).UnsafePointer() == reflect.ValueOf(twin.Labels).UnsafePointer()
	if !sharesLabels || first.Template != twin.Template {
		t.Error("equal Jobs do not share their parts")
	}
}

func TestCronJobsShareOnlyWhatIsEqual(t *testing.T) {
	var interner state.Interner
	intern := func(within string) *state.Annotations {
		cronJob := state.CronJob{Annotations: &state.Annotations{SuccessWithin: within}}
		interner.CronJob(&cronJob)
		return cronJob.Annotations
	}
	first := intern("1h")
	if twin, other := intern("1h"), intern("2h"); twin != first || other.SuccessWithin != "2h" {
		t.Errorf("equal annotations are shared: %t, and others have become %+v", twin == first, other)
	}
	for i := range 5000 {
		intern(fmt.Sprint(i, "s"))
	}
	if intern("1h") == first {
		t.Error("the Interner keeps all that it has ever seen")
	}
}
