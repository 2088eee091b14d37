package series_test

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/sim"
)

func TestTheSuccessOfARayJobsSubmitterSaysNothingOfTheWork(t *testing.T) {
	for apiVersion, isRay := range map[string]bool{"ray.io/v1": true, "example.com/v1": false} {
		l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
		run := sim.All(sim.Annotated("series", "train"), func(job *batchv1.Job) {
			job.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: "RayJob", Name: "train", UID: "owner", Controller: new(true)}}
		})
		l.FailJob(l.Start("a", run), sim.OverLimit)
		job := l.Start("b", run)
		l.NewPod(job, l.Exits("main", 0))
		l.SucceedWith(job, 1)
		got := l.Want("failed succeeded").Data
		if strings.Contains(got.Summary, "succeeded") == isRay || strings.Contains(got.Summary, "RayJob train") != isRay ||
			got.Series.LastSuccessAt.IsZero() != isRay || (got.Series.ConsecutiveFailures == 1) != isRay {
			t.Errorf("%s: got %q with %+v", apiVersion, got.Summary, got.Series)
		}
	}
}
