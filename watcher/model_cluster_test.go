package watcher

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// history is the model's cluster: a log of changes to Jobs, of which the start can be forgotten.
// The end-to-end tests hold the same behaviour against a real API server.
type history struct {
	mu        sync.Mutex
	changes   []k8swatch.Event // the one at index i has version i+firstVersion
	jobs      map[string]*batchv1.Job
	records   []*corev1.Event
	forgotten int           // no watch can start before this version
	changed   chan struct{} // closed at each change
	failList  func(resource string) bool
}

const firstVersion = 2

func (h *history) version() int { return len(h.changes) + firstVersion - 1 }

func (h *history) edit(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *history) write(change k8swatch.EventType, job *batchv1.Job) (version int) {
	h.edit(func() {
		version, job = h.version()+1, job.DeepCopy()
		job.ResourceVersion = strconv.Itoa(version)
		h.changes = append(h.changes, k8swatch.Event{Type: change, Object: job})
		if h.jobs[string(job.UID)] = job; change == k8swatch.Deleted {
			delete(h.jobs, string(job.UID))
		}
	})
	return version
}

var errNotModelled = apierrors.NewForbidden(corev1.Resource("this"), "", errors.New("not in the model"))

func forbidden[O metav1.Object](string) feed.Source[O] {
	return feed.Source[O]{List: func(context.Context, metav1.ListOptions) (feed.Page[O], error) { return feed.Page[O]{}, errNotModelled }}
}

func (h *history) cluster() cluster {
	return cluster{
		jobs:     h.jobSource,
		cronJobs: forbidden[*batchv1.CronJob], pods: forbidden[*corev1.Pod],
		events: func(string) feed.Source[*corev1.Event] {
			return feed.Source[*corev1.Event]{List: func(_ context.Context, opts metav1.ListOptions) (feed.Page[*corev1.Event], error) {
				if opts.FieldSelector == "type=Warning" {
					return feed.Page[*corev1.Event]{}, errNotModelled
				}
				h.mu.Lock()
				defer h.mu.Unlock()
				if h.failList("events") {
					return feed.Page[*corev1.Event]{}, errors.New("the list broke off")
				}
				return feed.Page[*corev1.Event]{Items: slices.Clone(h.records)}, nil
			}}
		},
	}
}

func (h *history) jobSource(namespace string) feed.Source[*batchv1.Job] {
	const pageSize = 5
	hidden := func(job *batchv1.Job) bool { return namespace != "" && job.Namespace != namespace }
	var rest feed.Page[*batchv1.Job]
	return feed.Source[*batchv1.Job]{
		List: func(_ context.Context, opts metav1.ListOptions) (feed.Page[*batchv1.Job], error) {
			time.Sleep(20 * time.Millisecond) // so that changes and crashes fall between pages
			h.mu.Lock()
			defer h.mu.Unlock()
			if h.failList("jobs") {
				if opts.Continue != "" {
					return feed.Page[*batchv1.Job]{}, apierrors.NewResourceExpired("the list is too old")
				}
				return feed.Page[*batchv1.Job]{}, apierrors.NewTooManyRequests("busy", 1)
			}
			if opts.Continue == "" {
				rest.ResourceVersion, rest.Items = strconv.Itoa(h.version()), slices.DeleteFunc(slices.Collect(maps.Values(h.jobs)), hidden)
			}
			page := rest
			if len(page.Items) > pageSize {
				page.Continue, page.Items, rest.Items = "more", rest.Items[:pageSize], rest.Items[pageSize:]
			}
			return page, nil
		},
		Watch: func(ctx context.Context, opts metav1.ListOptions) (k8swatch.Interface, error) {
			if opts.SendInitialEvents != nil {
				return nil, apierrors.NewBadRequest("the model has no streaming lists")
			}
			version, err := strconv.Atoi(opts.ResourceVersion)
			out := make(chan k8swatch.Event)
			go h.stream(ctx, version, hidden, out)
			return k8swatch.NewProxyWatcher(out), err
		},
	}
}

func (h *history) stream(ctx context.Context, version int, hidden func(*batchv1.Job) bool, out chan<- k8swatch.Event) {
	defer close(out)
	for timeout := time.After(20 * time.Second); ; {
		var next k8swatch.Event
		ready := out
		h.mu.Lock()
		switch {
		case version < h.forgotten:
			next = k8swatch.Event{Type: k8swatch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus}
		case version < h.version():
			next = h.changes[version+1-firstVersion]
			if job, _ := next.Object.(*batchv1.Job); hidden(job) {
				next = k8swatch.Event{Type: k8swatch.Bookmark, Object: &batchv1.Job{ObjectMeta: metav1.ObjectMeta{ResourceVersion: job.ResourceVersion}}}
			}
		default:
			ready = nil
		}
		changed := h.changed
		h.mu.Unlock()
		select {
		case ready <- next:
			version++
		case <-changed:
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
	}
}
