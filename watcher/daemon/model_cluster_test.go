package daemon

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	k8swatch "k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/kube"
)

// changeLog is the model's cluster: a log of changes to Jobs, Pods and CronJobs, of which the start can be forgotten.
// The end-to-end tests hold the same behaviour against a real API server.
type changeLog struct {
	mu        sync.Mutex
	changes   []k8swatch.Event // the one at index i has version i+firstVersion
	objects   map[types.UID]object
	records   []*corev1.Event
	forgotten int           // no watch can start before this version
	changed   chan struct{} // closed at each change
	failList  func(resource string) bool
}

const firstVersion = 2

type object interface {
	metav1.Object
	runtime.Object
}

func (h *changeLog) version() int { return len(h.changes) + firstVersion - 1 }

func (h *changeLog) edit(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *changeLog) write(change k8swatch.EventType, changed object) (version int) {
	h.edit(func() {
		version = h.version() + 1
		stored, _ := changed.DeepCopyObject().(object)
		stored.SetResourceVersion(strconv.Itoa(version))
		h.changes = append(h.changes, k8swatch.Event{Type: change, Object: stored})
		h.objects[stored.GetUID()] = stored
		if change == k8swatch.Deleted {
			delete(h.objects, stored.GetUID())
		}
	})
	return version
}

var errNotModelled = apierrors.NewForbidden(corev1.Resource("this"), "", errors.New("not in the model"))

func (h *changeLog) cluster() kube.Cluster {
	return kube.Cluster{
		Namespace: func(context.Context, string) (*corev1.Namespace, error) { return nil, errNotModelled },
		Jobs: func(namespace string) feed.Source[*batchv1.Job] {
			return sourceOf(h, "jobs", namespace, &batchv1.Job{})
		},
		CronJobs: func(namespace string) feed.Source[*batchv1.CronJob] {
			return sourceOf(h, "cronjobs", namespace, &batchv1.CronJob{})
		},
		Pods: func(namespace string) feed.Source[*corev1.Pod] { return sourceOf(h, "pods", namespace, &corev1.Pod{}) },
		Events: func(namespace string) feed.Source[*corev1.Event] {
			return feed.Source[*corev1.Event]{List: func(_ context.Context, opts metav1.ListOptions) (feed.Page[*corev1.Event], error) {
				if opts.FieldSelector == "type=Warning" {
					return feed.Page[*corev1.Event]{}, errNotModelled
				}
				h.mu.Lock()
				defer h.mu.Unlock()
				if h.failList("events") {
					return feed.Page[*corev1.Event]{}, errors.New("the list broke off")
				}
				isElsewhere := func(e *corev1.Event) bool { return namespace != "" && e.Namespace != namespace }
				return feed.Page[*corev1.Event]{Items: slices.DeleteFunc(slices.Clone(h.records), isElsewhere)}, nil
			}}
		},
	}
}

// sourceOf serves the objects that have the type of empty.
func sourceOf[O object](h *changeLog, resource, namespace string, empty O) feed.Source[O] {
	const pageSize = 5
	visible := func(stored runtime.Object) bool {
		typed, isKind := stored.(O)
		return isKind && (namespace == "" || typed.GetNamespace() == namespace)
	}
	var rest feed.Page[O]
	return feed.Source[O]{
		List: func(_ context.Context, opts metav1.ListOptions) (feed.Page[O], error) {
			time.Sleep(20 * time.Millisecond) // so that changes and crashes fall between pages
			h.mu.Lock()
			defer h.mu.Unlock()
			if h.failList(resource) {
				if opts.Continue != "" {
					return feed.Page[O]{}, apierrors.NewResourceExpired("the list is too old")
				}
				return feed.Page[O]{}, apierrors.NewTooManyRequests("busy", 1)
			}
			if opts.Continue == "" {
				rest.ResourceVersion, rest.Items = strconv.Itoa(h.version()), nil
				for _, stored := range h.objects {
					if typed, _ := stored.(O); visible(stored) {
						rest.Items = append(rest.Items, typed)
					}
				}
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
			go h.stream(ctx, version, time.Duration(*opts.TimeoutSeconds)*time.Second, visible, empty, out)
			return k8swatch.NewProxyWatcher(out), err
		},
	}
}

func (h *changeLog) stream(ctx context.Context, version int, lasts time.Duration, visible func(runtime.Object) bool, empty object, out chan<- k8swatch.Event) {
	defer close(out)
	for timeout := time.After(lasts); ; {
		var next k8swatch.Event
		ready := out
		h.mu.Lock()
		switch {
		case version < h.forgotten:
			next = k8swatch.Event{Type: k8swatch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus}
		case version < h.version():
			for version+1 < h.version() && !visible(h.changes[version+1-firstVersion].Object) {
				version++
			}
			next = h.changes[version+1-firstVersion]
			if !visible(next.Object) {
				bookmark, _ := empty.DeepCopyObject().(object)
				bookmark.SetResourceVersion(strconv.Itoa(version + 1))
				next = k8swatch.Event{Type: k8swatch.Bookmark, Object: bookmark}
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
