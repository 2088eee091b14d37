// Package kube connects to the API server: the clients, the collections that the watcher reads,
// the permissions that it needs, and what to tell someone who lacks one.
package kube

import (
	"context"
	"io"
	"net/http"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/feed"
	"github.com/jobherald/jobherald/watcher/internal/podlog"
)

// client-go's default of 5 requests a second would slow a list, or the load of a large backlog, to a crawl.
// Each client has a limiter of its own, so the Lease never waits behind other requests.
const (
	ClientQPS   = 100
	ClientBurst = 200
)

// A watch on Events gets no bookmarks, so the next one may find its version compacted and need a list.
const eventsWatchTime = 6 * time.Hour

// Cluster is the collections that the watcher reads, by namespace.
type Cluster struct {
	Config   *rest.Config
	Jobs     func(namespace string) feed.Source[*batchv1.Job]
	CronJobs func(namespace string) feed.Source[*batchv1.CronJob]
	Pods     func(namespace string) feed.Source[*corev1.Pod]
	Events   func(namespace string) feed.Source[*corev1.Event]
	Quotas   func(namespace string) feed.Source[*corev1.ResourceQuota]
	// Objects is a collection of any other type.
	Objects func(t config.ObjectType, namespace string) feed.Source[*unstructured.Unstructured]
	Logs    podlog.Opener
	// Namespace reads one.
	Namespace func(ctx context.Context, name string) (*corev1.Namespace, error)

	kinds *catalog
}

// Connect makes the clients. They call onAnswer at each answer from the API server.
func Connect(base *rest.Config, onAnswer func()) (Cluster, error) {
	limited := rest.CopyConfig(base)
	limited.Wrap(func(next http.RoundTripper) http.RoundTripper { return answerObserver{next, onAnswer} })
	limited.QPS, limited.Burst = ClientQPS, ClientBurst
	batch, err := batchclient.NewForConfig(limited)
	if err != nil {
		return Cluster{}, err
	}
	untyped, err := dynamic.NewForConfig(limited)
	if err != nil {
		return Cluster{}, err
	}
	discoverer, err := discovery.NewDiscoveryClientForConfig(limited)
	if err != nil {
		return Cluster{}, err
	}
	kinds := &catalog{client: discoverer.RESTClient(), answers: map[config.ObjectType]answer{}}
	core, err := coreclient.NewForConfig(limited)
	return Cluster{
		Config: limited, Objects: objects(untyped, kinds), kinds: kinds,
		Jobs: func(namespace string) feed.Source[*batchv1.Job] {
			client := batch.Jobs(namespace)
			return feed.Source[*batchv1.Job]{Watch: client.Watch, List: paged(client.List,
				func(l *batchv1.JobList) (metav1.ListMeta, []batchv1.Job) { return l.ListMeta, l.Items })}
		},
		CronJobs: func(namespace string) feed.Source[*batchv1.CronJob] {
			client := batch.CronJobs(namespace)
			return feed.Source[*batchv1.CronJob]{Watch: client.Watch, List: paged(client.List,
				func(l *batchv1.CronJobList) (metav1.ListMeta, []batchv1.CronJob) { return l.ListMeta, l.Items })}
		},
		Pods: func(namespace string) feed.Source[*corev1.Pod] {
			client := core.Pods(namespace)
			return feed.Source[*corev1.Pod]{Watch: client.Watch, List: paged(client.List,
				func(l *corev1.PodList) (metav1.ListMeta, []corev1.Pod) { return l.ListMeta, l.Items })}
		},
		Logs: func(ctx context.Context, namespace, pod string, opts *corev1.PodLogOptions) (io.ReadCloser, error) {
			return core.Pods(namespace).GetLogs(pod, opts).Stream(ctx)
		},
		Namespace: func(ctx context.Context, name string) (*corev1.Namespace, error) {
			return core.Namespaces().Get(ctx, name, metav1.GetOptions{})
		},
		Events: func(namespace string) feed.Source[*corev1.Event] {
			client := core.Events(namespace)
			return feed.Source[*corev1.Event]{Watch: client.Watch, List: paged(client.List,
				func(l *corev1.EventList) (metav1.ListMeta, []corev1.Event) { return l.ListMeta, l.Items })}.Lasting(eventsWatchTime)
		},
		Quotas: func(namespace string) feed.Source[*corev1.ResourceQuota] {
			client := core.ResourceQuotas(namespace)
			return feed.Source[*corev1.ResourceQuota]{Watch: client.Watch, List: paged(client.List,
				func(l *corev1.ResourceQuotaList) (metav1.ListMeta, []corev1.ResourceQuota) {
					return l.ListMeta, l.Items
				})}
		},
	}, err
}

type object interface {
	batchv1.Job | batchv1.CronJob | corev1.Pod | corev1.Event | corev1.ResourceQuota
}

type pointerTo[T object] interface {
	*T
	metav1.Object
	Size() int
}

// paged turns a typed client's List into the feed's.
func paged[T object, P pointerTo[T], L metav1.ListInterface](
	list func(context.Context, metav1.ListOptions) (L, error), open func(L) (metav1.ListMeta, []T),
) func(context.Context, metav1.ListOptions) (feed.Page[P], error) {
	return func(ctx context.Context, opts metav1.ListOptions) (page feed.Page[P], err error) {
		answer, err := list(ctx, opts)
		if err != nil {
			return page, err
		}
		meta, items := open(answer)
		page.ListMeta = meta
		for i := range items {
			page.Items, page.LargestBytes = append(page.Items, &items[i]), max(page.LargestBytes, P(&items[i]).Size())
		}
		return page, nil
	}
}
