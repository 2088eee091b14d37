package feed_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// slowHandler takes its time over each change, and stops the feed when it resumes a second time.
type slowHandler struct {
	feed.Handler[*batchv1.Job]
	takes   time.Duration
	stop    func()
	resumes int
	outage  error
}

func (h *slowHandler) Changed(watch.EventType, *batchv1.Job) { time.Sleep(h.takes) }
func (h *slowHandler) Current(bool)                          {}

func (h *slowHandler) Health(err error) {
	if err != nil {
		h.outage = err
	}
}

func (h *slowHandler) Resuming(string) {
	h.resumes++
	if h.resumes == 2 {
		h.stop()
	}
}

func TestAWatchThatOverstaysIsAnOutageOnlyIfTheServerIsSilent(t *testing.T) {
	source := feed.Source[*batchv1.Job]{
		List: func(context.Context, metav1.ListOptions) (feed.Page[*batchv1.Job], error) {
			return feed.Page[*batchv1.Job]{ListMeta: metav1.ListMeta{ResourceVersion: "2"}}, nil
		},
		Watch: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
			changes := make(chan watch.Event, 1)
			changes <- watch.Event{Type: watch.Modified, Object: &batchv1.Job{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "2"}}}
			return watch.NewProxyWatcher(changes), nil
		},
	}
	for takes, wantOutage := range map[time.Duration]bool{0: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			handler := &slowHandler{takes: takes, stop: stop}
			feed.Run(ctx, source, "1", handler)
			if (handler.outage != nil) != wantOutage {
				t.Errorf("with a handler that takes %s, the outage is %v", takes, handler.outage)
			}
		})
	}
}
