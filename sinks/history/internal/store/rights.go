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
	// ListKind and ListSchedule are the rights to list the kind of an item's workload, and that of its schedule. An item without one has the right.
	ListKind
	ListSchedule

	builtInRights = ListPods | GetLogs | ListEvents | ListCronJobs
	allRights     = builtInRights | ListKind | ListSchedule
)

// Each splits the set.
func (r Rights) Each() []Rights {
	return slices.DeleteFunc([]Rights{ListPods, GetLogs, ListEvents, ListCronJobs, ListKind, ListSchedule}, func(one Rights) bool { return r&one == 0 })
}

var rightNames = map[Rights]string{
	ListPods: "list pods", GetLogs: "get pods/log", ListEvents: "list events", ListCronJobs: "list cronjobs",
	ListKind: "list the workload's kind", ListSchedule: "list the schedule's kind",
}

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

// place is what an item's rights depend on. Its types are zero for a Job and a CronJob.
type place struct {
	namespace      string
	kind, schedule config.ObjectType
}

// placeIn takes nil for an item without an event. An event does not give a kind's plural, so one that is irregular gets nobody the right.
func placeIn(namespace string, e *event.Event) place {
	at, data := place{namespace: namespace}, cmp.Or(e, &event.Event{}).Data
	if data.Job.IsWorkload() {
		at.kind = config.NewObjectType(data.Job.APIVersion, data.Job.Kind, "")
	}
	if data.CronJob != nil && data.CronJob.Kind != "" {
		at.schedule = config.NewObjectType(data.CronJob.APIVersion, data.CronJob.Kind, "")
	}
	return at
}

func placeOfEvent(e *Event) place { return placeIn(e.Data.Namespace(), &e.Event) }

func placeOfSeries(s *Series) place {
	at := placeIn(s.Namespace, s.Trouble)
	if s.ScheduleKind != "" {
		at.schedule = config.NewObjectType(s.ScheduleAPIVersion, s.ScheduleKind, "")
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
	for _, right := range builtInRights.Each() {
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
		has, err := scope.kindRights(ctx, at)
		if has |= rights[at.namespace]; err == nil && has != allRights {
			err = cut(&items[i], has)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Scope) kindRights(ctx context.Context, at place) (Rights, error) {
	toKind, kindErr := s.rightTo(ctx, ListKind, at.kind, at.namespace)
	toSchedule, scheduleErr := s.rightTo(ctx, ListSchedule, at.schedule, at.namespace)
	return toKind | toSchedule, cmp.Or(kindErr, scheduleErr)
}

// rightTo returns right if the caller may list the type, or if there is no type.
func (s Scope) rightTo(ctx context.Context, right Rights, t config.ObjectType, namespace string) (Rights, error) {
	if t.Kind != "" {
		if may, err := s.ReviewKind(ctx, t, namespace); !may || err != nil {
			return 0, err
		}
	}
	return right, nil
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
