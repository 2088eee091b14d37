package daemon

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
	"github.com/jobherald/jobherald/watcher/internal/ledger/ledgertest"
)

// quietSource serves empty namespaces of a busy server, whose version is the time in seconds. A watch brings only
// the bookmark at its end. The first ones end early, so that the namespaces are out of step.
func quietSource[O object](empty O, opened *atomic.Int64) func(string) feed.Source[O] {
	present := func() string { return fmt.Sprint(time.Now().Unix()) }
	var sources atomic.Int64
	return func(string) feed.Source[O] {
		firstLasts := 2 + sources.Add(1)
		return feed.Source[O]{
			List: func(context.Context, metav1.ListOptions) (feed.Page[O], error) {
				return feed.Page[O]{ListMeta: metav1.ListMeta{ResourceVersion: present()}}, nil
			},
			Watch: func(ctx context.Context, opts metav1.ListOptions) (k8swatch.Interface, error) {
				opened.Add(1)
				lasts, out := *opts.TimeoutSeconds, make(chan k8swatch.Event, 1)
				if firstLasts > 0 {
					lasts, firstLasts = 1+firstLasts%lasts, 0
				}
				go func() {
					defer close(out)
					if clock.Sleep(ctx, time.Duration(lasts)*time.Second) {
						bookmark, _ := empty.DeepCopyObject().(object)
						bookmark.SetResourceVersion(present())
						out <- k8swatch.Event{Type: k8swatch.Bookmark, Object: bookmark}
					}
				}()
				return k8swatch.NewProxyWatcher(out), nil
			},
		}
	}
}

// oldestSavedCursor takes versions for times, as quietSource gives them.
func (m *model) oldestSavedCursor() (age time.Duration) {
	m.Helper()
	for _, cursor := range m.savedState().Cursors {
		for _, version := range []string{cursor.Version, cursor.Pods} {
			seconds, err := strconv.ParseInt(version, 10, 64)
			m.must(err)
			age = max(age, time.Since(time.Unix(seconds, 0)))
		}
	}
	return age
}

func TestManyNamespacesReopenTheirWatchesLessAndKeepTheirSavedCursorsAsYoung(t *testing.T) {
	const minutes = 12
	for _, c := range []struct{ namespaces, watchesEach, commitsAMinute int64 }{
		{namespaces: 64, watchesEach: 9 * minutes, commitsAMinute: 2},
		{namespaces: 65, watchesEach: 35, commitsAMinute: 12},
	} {
		t.Run(fmt.Sprint(c.namespaces, " namespaces"), func(t *testing.T) {
			scenario(t, func(m *model) {
				var names []string
				for i := range c.namespaces {
					names = append(names, fmt.Sprint("team-", i))
				}
				m.must(os.WriteFile(m.config, []byte("watch: {namespaces: ["+strings.Join(names, ", ")+"]}\nsinks: [{name: one, model: }]"), 0o600))
				var opened, writes atomic.Int64
				m.adapt = func(c *kube.Cluster) {
					c.Jobs, c.Pods, c.CronJobs = quietSource(&batchv1.Job{}, &opened), quietSource(&corev1.Pod{}, &opened), quietSource(&batchv1.CronJob{}, &opened)
				}
				m.store.BeforeWrite = func() ledgertest.Fate {
					writes.Add(1)
					return ledgertest.Succeeds
				}
				m.lead(true)
				time.Sleep(2*time.Minute + time.Second/2) // between the ends of watches

				opened.Store(0)
				writes.Store(0)
				var oldest time.Duration
				for range 60 * minutes {
					time.Sleep(time.Second)
					oldest = max(oldest, m.oldestSavedCursor())
				}
				if oldest > 50*time.Second {
					t.Errorf("a saved cursor was %s old, which leaves a failover too little of the server's history", oldest)
				}
				if got, want := opened.Load(), c.namespaces*c.watchesEach; got != want {
					t.Errorf("%d watches were opened in %d minutes, want %d", got, minutes, want)
				}
				if got, want := writes.Load(), c.commitsAMinute*minutes; got > want {
					t.Errorf("the state was written %d times in %d minutes, want at most %d", got, minutes, want)
				}
			})
		})
	}
}
