package audit

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestACronJobIsStaleAfterFivePeriodsOrItsPromise(t *testing.T) {
	success := time.Date(2026, 1, 1, 0, 10, 0, 0, time.UTC)
	for _, c := range []struct {
		schedule, promise string
		after             time.Duration
	}{
		{"@daily", "", 5*24*time.Hour - 10*time.Minute},
		{"* * * * *", "", time.Hour},
		{"@daily", "26h", 26 * time.Hour},
		{"@daily", "30d", 30 * 24 * time.Hour},
	} {
		cronJob := &batchv1.CronJob{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"jobherald/success-within": c.promise}},
			Spec:       batchv1.CronJobSpec{Schedule: c.schedule},
			Status:     batchv1.CronJobStatus{LastSuccessfulTime: &metav1.Time{Time: success}},
		}
		due := success.Add(c.after)
		before, after := checkStaleness(cronJob, due.Add(-time.Second)), checkStaleness(cronJob, due.Add(time.Second))
		if len(before) != 0 || len(after) != 1 {
			t.Errorf("%+v: got %v just before, and %v just after", c, before, after)
		}
	}
}
