package daemon

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// upgradeWith saves a running Job with this expected duration as format 1 did, without its annotations and limits.
func (m *model) upgradeWith(expected string) {
	m.Helper()
	m.must(os.WriteFile(m.config, []byte("watch: {expectedDuration: 90s}\nsinks: [{name: one, model: }, {name: two, model: }]"), 0o600))
	m.clock = time.Now()
	job := m.newJob()
	job.Status.StartTime, job.Annotations = new(metav1.Now()), map[string]string{"jobherald/expected-duration": expected}
	m.changeLog.write(k8swatch.Modified, job.Job)
	m.lead(true)
	m.wantEvents("")
	m.resign(true)

	earlier := ledger.New(m.store, "earlier")
	loaded, err := earlier.Load(m.Context())
	m.must(err)
	saved := loaded.Watch.State.Jobs[string(job.UID)]
	stripped := *saved.Job
	stripped.Annotations, stripped.Containers, stripped.BackoffLimit = nil, nil, nil
	loaded.Watch.State.Jobs[stripped.UID] = &state.TrackedJob{Job: &stripped, Reported: saved.Reported}
	_, err = earlier.Commit(m.Context(), ledger.Snapshot{Watch: loaded.Watch, At: time.Now()})
	m.must(err)
}

func TestAJobThatWasSavedInFormat1GetsItsAnnotationsWithoutChanging(t *testing.T) {
	for name, isWatchHistoryGone := range map[string]bool{"beside its watch": false, "from the list that replaces its watch": true} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(m *model) {
				m.upgradeWith("150s")
				if isWatchHistoryGone {
					m.changeLog.forgotten = m.changeLog.version() + 1
					m.changeLog.write(k8swatch.Added, &corev1.Pod{})
				}
				m.lead(true)
				m.wantEvents("") // the default has passed
				m.wantEvents("job.overdue")
			})
		})
	}
}

func TestUntilOldJobsAreReadAgainNoAlarmIsRaisedAndNoVerdictIsLost(t *testing.T) {
	scenario(t, func(m *model) {
		m.upgradeWith("210s")
		brief := m.newJob()
		brief.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
		m.changeLog.write(k8swatch.Deleted, brief.Job)
		// The feed's own check of the cursor is a list too, so only the whole list fails.
		var isFailing atomic.Bool
		isFailing.Store(true)
		m.adapt = func(cluster *kube.Cluster) {
			jobs := cluster.Jobs
			cluster.Jobs = func(namespace string) feed.Source[*batchv1.Job] {
				source := jobs(namespace)
				list := source.List
				source.List = func(ctx context.Context, opts metav1.ListOptions) (feed.Page[*batchv1.Job], error) {
					if opts.Limit != 1 && isFailing.Load() {
						return feed.Page[*batchv1.Job]{}, errors.New("the list broke off")
					}
					return list(ctx, opts)
				}
				return source
			}
		}
		m.lead(true)
		m.wantEvents("job.succeeded job.deleted")
		m.resign(true) // which saves the old record in the present format
		m.lead(true)
		m.wantEvents("job.succeeded job.deleted")
		isFailing.Store(false)
		m.wantEvents("job.succeeded job.deleted job.overdue")
	})
}
