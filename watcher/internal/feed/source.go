package feed

import (
	"context"
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// A decoded object is many times its size on the wire, and a page of them sets the peak of memory.
	pageSize    = 100
	requestTime = time.Minute
)

// Page is part of a list.
type Page[O metav1.Object] struct {
	metav1.ListMeta
	Items []O
}

// Source is one collection on the API server.
type Source[O metav1.Object] struct {
	List  func(context.Context, metav1.ListOptions) (Page[O], error)
	Watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
	// WatchTime is how long each watch lasts, if the default will not do.
	WatchTime time.Duration

	keep func(O) bool
}

// Where has the server narrow the collection by a field selector.
func (s Source[O]) Where(fields string) Source[O] {
	return s.with(func(opts *metav1.ListOptions) { opts.FieldSelector = fields })
}

// Labelled has the server narrow the collection by a label selector. It reports an object that stops matching as deleted.
func (s Source[O]) Labelled(selector string) Source[O] {
	return s.with(func(opts *metav1.ListOptions) { opts.LabelSelector = selector })
}

func (s Source[O]) with(narrow func(*metav1.ListOptions)) Source[O] {
	all := s
	s.List = func(ctx context.Context, opts metav1.ListOptions) (Page[O], error) {
		narrow(&opts)
		return all.List(ctx, opts)
	}
	s.Watch = func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		narrow(&opts)
		return all.Watch(ctx, opts)
	}
	return s
}

// Only passes over the objects that keep does not hold for.
func (s Source[O]) Only(keep func(O) bool) Source[O] {
	all := s
	s.List = func(ctx context.Context, opts metav1.ListOptions) (Page[O], error) {
		page, err := all.List(ctx, opts)
		page.Items = slices.DeleteFunc(page.Items, func(object O) bool { return !keep(object) })
		return page, err
	}
	s.keep = keep
	return s
}

func (s Source[O]) keeps(object O) bool { return s.keep == nil || s.keep(object) }

// Pages lists the collection as of one moment, holding one page at a time.
func (s Source[O]) Pages(ctx context.Context) iter.Seq2[Page[O], error] {
	return func(yield func(Page[O], error) bool) {
		opts := metav1.ListOptions{Limit: pageSize}
		for {
			page, err := s.list(ctx, opts)
			if !yield(page, err) || err != nil || page.Continue == "" {
				return
			}
			opts.Continue = page.Continue
		}
	}
}

func (s Source[O]) list(ctx context.Context, opts metav1.ListOptions) (Page[O], error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	return s.List(ctx, opts)
}
