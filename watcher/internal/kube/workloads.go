package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// ErrNotInstalled is wrapped by the error for a kind that the cluster has in no version.
var ErrNotInstalled = errors.New("is not installed in this cluster")

// errUnserved is for one that it has, but not as described.
var errUnserved = errors.New("is not served as described")

// errOtherPlural goes with a refusal, if the rights that the chart derives are for another resource.
var errOtherPlural = errors.New("the kind has another plural than was expected")

// The feeds of all namespaces share an answer that a kind is not served for this long.
const unservedFor = 2 * time.Second

// catalog asks the API server's discovery how it serves a kind. Every user may do that.
type catalog struct {
	client rest.Interface

	mu      sync.Mutex
	answers map[config.ObjectType]answer
}

type answer struct {
	resource string
	err      error
	at       time.Time
}

// resourceOf returns the kind's plural. It asks again only after forget, or when the kind was not served.
func (c *catalog) resourceOf(ctx context.Context, t config.ObjectType) (string, error) {
	c.mu.Lock()
	known, found := c.answers[t]
	c.mu.Unlock()
	if found && (known.err == nil || time.Since(known.at) < unservedFor) {
		return known.resource, known.err
	}
	resource, err := c.lookUp(ctx, t)
	if apierrors.IsForbidden(err) { // the list will show whether the usual plural is right
		resource, err = t.Resource, nil
	}
	if ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.answers[t] = answer{resource, err, time.Now()}
	}
	return resource, err
}

// forget follows a refusal, which may mean that the kind has gone.
func (c *catalog) forget(t config.ObjectType, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		delete(c.answers, t)
	}
}

func (c *catalog) lookUp(ctx context.Context, t config.ObjectType) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	switch served, err := c.find(ctx, t.GroupVersion().String(), t.Kind); {
	case err != nil:
		return "", err
	case served != nil && !served.Namespaced:
		return "", fmt.Errorf("%s %w: it belongs to no namespace, and jobherald watches only kinds that do", t, errUnserved)
	case served != nil:
		return served.Name, nil
	}
	var group metav1.APIGroup
	if err := c.client.Get().AbsPath("/apis", t.Group).Do(ctx).Into(&group); err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	for _, other := range group.Versions {
		if served, err := c.find(ctx, other.GroupVersion, t.Kind); err != nil {
			return "", err
		} else if served != nil && other.Version == t.Version { // it has just come
			return served.Name, nil
		} else if served != nil {
			return "", fmt.Errorf("%s %w: the cluster has %s in place of %s; describe that version under watch.workloads", t, errUnserved, other.Version, t.Version)
		}
	}
	return "", fmt.Errorf("%s %w", t, ErrNotInstalled)
}

// find returns nil if this version does not have the kind.
func (c *catalog) find(ctx context.Context, groupVersion, kind string) (*metav1.APIResource, error) {
	var list metav1.APIResourceList
	if err := c.client.Get().AbsPath("/apis", groupVersion).Do(ctx).Into(&list); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if i := slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind && !strings.Contains(r.Name, "/") }); i >= 0 {
		return &list.APIResources[i], nil
	}
	return nil, nil
}

// objects returns the collections of any type.
func objects(client dynamic.Interface, kinds *catalog) func(config.ObjectType, string) feed.Source[*unstructured.Unstructured] {
	return func(t config.ObjectType, namespace string) feed.Source[*unstructured.Unstructured] {
		use := func(ctx context.Context, do func(dynamic.ResourceInterface) error) error {
			resource, err := kinds.resourceOf(ctx, t)
			if err != nil {
				return err
			}
			err = do(client.Resource(t.GroupVersion().WithResource(resource)).Namespace(namespace))
			kinds.forget(t, err)
			if apierrors.IsForbidden(err) && resource != t.Resource {
				return fmt.Errorf("%w; %w: give the workload `resource: %s`, so that the chart grants that", err, errOtherPlural, resource)
			}
			return err
		}
		return feed.Source[*unstructured.Unstructured]{
			List: func(ctx context.Context, opts metav1.ListOptions) (page feed.Page[*unstructured.Unstructured], err error) {
				err = use(ctx, func(collection dynamic.ResourceInterface) error {
					list, err := collection.List(ctx, opts)
					if err == nil {
						page = pageOf(list)
					}
					return err
				})
				return page, err
			},
			Watch: func(ctx context.Context, opts metav1.ListOptions) (stream watch.Interface, err error) {
				err = use(ctx, func(collection dynamic.ResourceInterface) (err error) {
					stream, err = collection.Watch(ctx, opts)
					return err
				})
				return stream, err
			},
		}
	}
}

func pageOf(list *unstructured.UnstructuredList) (page feed.Page[*unstructured.Unstructured]) {
	page.ResourceVersion, page.Continue = list.GetResourceVersion(), list.GetContinue()
	for i := range list.Items {
		page.Items = append(page.Items, &list.Items[i])
		if page.Continue != "" { // only the size of the next page depends on it
			encoded, _ := list.Items[i].MarshalJSON()
			page.LargestBytes = max(page.LargestBytes, len(encoded))
		}
	}
	return page
}

// Runs is the collection of a workload's runs, or of Jobs for nil.
func (c *Cluster) Runs(described *config.Workload, namespace string) feed.Source[metav1.Object] {
	if described == nil {
		return feed.Untyped(c.Jobs(namespace))
	}
	return feed.Untyped(c.Objects(described.Type(), namespace))
}

// Schedules is the collection of a workload's schedules, or of CronJobs for nil.
func (c *Cluster) Schedules(described *config.Workload, namespace string) feed.Source[metav1.Object] {
	if described == nil {
		return feed.Untyped(c.CronJobs(namespace))
	}
	return feed.Untyped(c.Objects(described.ScheduleType(), namespace))
}

// Read is the permission to watch a type.
func Read(t config.ObjectType) Permission {
	return Permission{"list,watch", t.Resource + "." + t.Group}
}

// Unwatched returns the kinds that the cluster has, that a preset describes, and that are not among the workloads. It passes over errors.
func (c *Cluster) Unwatched(ctx context.Context, settings *config.Watch) (found []config.PresetType) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	var all metav1.APIGroupList
	_ = c.kinds.client.Get().AbsPath("/apis").Do(ctx).Into(&all)
	for _, t := range config.PresetTypes() {
		hasGroup := slices.ContainsFunc(all.Groups, func(g metav1.APIGroup) bool { return g.Name == t.Group })
		if !hasGroup || settings.FindWorkload(t.GroupKind()) != nil {
			continue
		}
		if served, _ := c.kinds.find(ctx, t.GroupVersion().String(), t.Kind); served != nil {
			found = append(found, t)
		}
	}
	return found
}
