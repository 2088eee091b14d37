package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

// Rights are a set of those that the cluster asks for, beside the right to list Jobs, before it shows what an event can hold.
type Rights uint8

// The rights.
const (
	ListPods Rights = 1 << iota
	GetLogs
	ListEvents
	ListCronJobs
	// ListKind is the right to list the kind of workload or schedule that an item is about. It is had for any other item.
	ListKind

	allRights = ListPods | GetLogs | ListEvents | ListCronJobs | ListKind
)

// Each splits the set.
func (r Rights) Each() []Rights {
	return slices.DeleteFunc([]Rights{ListPods, GetLogs, ListEvents, ListCronJobs, ListKind}, func(one Rights) bool { return r&one == 0 })
}

var rightNames = map[Rights]string{ListPods: "list pods", GetLogs: "get pods/log", ListEvents: "list events", ListCronJobs: "list cronjobs", ListKind: "list its kind"}

// Names has a verb and a resource for each.
func (r Rights) Names() (names []string) {
	for _, one := range r.Each() {
		names = append(names, rightNames[one])
	}
	return names
}

func (r Rights) String() string { return strings.Join(r.Names(), ", ") }

// Review returns those of the namespaces in which a caller has one right.
type Review func(ctx context.Context, right Rights, namespaces []string) ([]string, error)

// KindReview reports whether a caller may list a type in a namespace.
type KindReview func(ctx context.Context, t config.ObjectType, namespace string) (bool, error)

// place is what an item's rights depend on. Its type is zero for a Job or a CronJob.
type place struct {
	namespace string
	t         config.ObjectType
}

// placeIn takes nil for an item without an event. An event does not give a kind's plural, so one that is unusual gets nobody the right.
func placeIn(namespace string, e *event.Event) place {
	switch data := cmp.Or(e, &event.Event{}).Data; {
	case data.Job.IsWorkload():
		return place{namespace, config.NewObjectType(data.Job.APIVersion, data.Job.Kind, "")}
	case data.CronJob != nil && data.CronJob.Kind != "":
		return place{namespace, config.NewObjectType(data.CronJob.APIVersion, data.CronJob.Kind, "")}
	}
	return place{namespace: namespace}
}

func placeOfEvent(e *Event) place { return placeIn(e.Data.Namespace(), &e.Event) }

// placeOfSeries goes by its trouble, which has the most to withhold, or else by its schedule.
func placeOfSeries(s *Series) place {
	at := placeIn(s.Namespace, s.Trouble)
	if at.t.Kind == "" && s.ScheduleKind != "" {
		at.t = config.NewObjectType(s.ScheduleAPIVersion, s.ScheduleKind, "")
	}
	return at
}

// restrict calls cut for each item in whose place the caller lacks a right. It asks only about those places.
func restrict[T any](ctx context.Context, scope Scope, items []T, placeOf func(*T) place, cut func(*T, Rights) error) error {
	if scope.Review == nil || len(items) == 0 {
		return nil
	}
	var namespaces []string
	for i := range items {
		namespaces = append(namespaces, placeOf(&items[i]).namespace)
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)
	rights := map[string]Rights{}
	for _, right := range (allRights &^ ListKind).Each() {
		allowed, err := scope.Review(ctx, right, namespaces)
		if err != nil {
			return err
		}
		for _, namespace := range allowed {
			rights[namespace] |= right
		}
	}
	for i := range items {
		at := placeOf(&items[i])
		has, err := scope.kindRight(ctx, at)
		if has |= rights[at.namespace]; err == nil && has != allRights {
			err = cut(&items[i], has)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Scope) kindRight(ctx context.Context, at place) (Rights, error) {
	if at.t.Kind != "" {
		if may, err := s.ReviewKind(ctx, at.t, at.namespace); !may {
			return 0, err
		}
	}
	return ListKind, nil
}

func restrictOne[T any](ctx context.Context, scope Scope, item *T, at place, cut func(*T, Rights) error) error {
	return restrict(ctx, scope, []place{at}, func(at *place) place { return *at }, func(_ *place, has Rights) error { return cut(item, has) })
}

// clearance notes which rights were missing, as it is asked what may be shown.
type clearance struct{ has, missing Rights }

func (c *clearance) allows(needed Rights) bool {
	c.missing |= needed &^ c.has
	return needed&^c.has == 0
}
