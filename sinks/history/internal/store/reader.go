// Package store keeps events, the runs that follow from them, and each series' status, in SQLite or PostgreSQL.
// Of this module it may import only extension and event.
package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Reader is all that the API and the page may do. Every method is safe for concurrent use, and what its scope
// does not cover is absent from the result. A field Withheld names the rights that would show more. Times are in UTC.
//
// An error other than [ErrNotFound], [ErrBadCursor] and [ErrBadSeal] means that the database or a Review cannot answer now.
// Its text has no password, but may name a host or a file.
type Reader interface {
	// Runs lists runs, the latest to be created first.
	Runs(ctx context.Context, scope Scope, filter Filter, page Page) (List[Run], error)
	// Run returns one run with its events and deliveries, or ErrNotFound.
	Run(ctx context.Context, scope Scope, uid string) (RunDetail, error)
	// AddLastSent gives each held delivery of a run's trouble the last trouble of that type and series that the sink did deliver.
	AddLastSent(ctx context.Context, scope Scope, run *RunDetail) error
	// RunMarks is Runs for plots, and many times cheaper for each run. It returns the latest, up to limit.
	// If there are so many, as many again may follow: the older runs that were still going when the last of those was created.
	RunMarks(ctx context.Context, scope Scope, filter Filter, limit int) ([]RunMark, error)
	// FailuresByCause counts the failed and lost runs that fit the filter, the most frequent cause first.
	// For a scope with a Review, the filter must name a namespace.
	FailuresByCause(ctx context.Context, scope Scope, filter Filter) ([]CauseCount, error)
	// OutcomeCounts counts the runs that fit the filter. Its time grows with their number, as that of FailuresByCause does.
	OutcomeCounts(ctx context.Context, scope Scope, filter Filter) (map[event.Outcome]int, error)

	// SeriesList lists the alerts first: those that nobody has taken before the others, recurring before one-off, and then by how long and how often.
	// The other series follow in the order of [event.States]. Ties go by namespace, name, cluster and kind.
	// It leaves out one that ran once or is Forgotten, and has been at rest for three days, unless filter.Name is set.
	SeriesList(ctx context.Context, scope Scope, filter SeriesFilter, page Page) (List[Series], error)
	// SeriesCounts counts what SeriesList would give. It passes over filter.NoOneOffs.
	SeriesCounts(ctx context.Context, scope Scope, filter SeriesFilter) (SeriesCounts, error)
	// OneOffs sums up, for up to limit namespaces, the alerts of work that does not recur. The namespaces are in the order of their first.
	OneOffs(ctx context.Context, scope Scope, filter SeriesFilter, limit int) ([]OneOffs, error)
	// SeriesOfAlert returns the series that has this open alert, or ErrNotFound. If several clusters have the ID, it takes that of the preferred one.
	SeriesOfAlert(ctx context.Context, scope Scope, id, preferredCluster string) (Series, error)
	// Series returns one series, or ErrNotFound. Where key.Cluster or key.Kind is empty, it takes the one in the worst trouble, or else the latest.
	Series(ctx context.Context, scope Scope, key SeriesKey) (Series, error)

	// Events lists events, the latest by their time first.
	Events(ctx context.Context, scope Scope, filter EventFilter, page Page) (List[Event], error)
	// Start returns the last position that is before every event dated since or later.
	// For the zero time, it is after all that has been stored so far.
	Start(ctx context.Context, since time.Time) (Cursor, error)
	// EventsAfter returns up to limit events that were stored after a position, in the order of storing.
	// The empty cursor is before all events.
	EventsAfter(ctx context.Context, scope Scope, filter EventFilter, after Cursor, limit int) (Tail, error)
	// Position is the same for two cursors of EventsAfter that stand at the same place. It must not be shown to a caller.
	Position(ctx context.Context, cursor Cursor) (int64, error)
	// Subscribe signals on wake after any process has stored an event in the scope, until ctx ends. If uid is not empty,
	// only that Job's events count. Subscribe first and read then, and nothing is missed. Signals merge, and one may
	// come for nothing, as when the database stops or starts to answer. A subscriber that does not receive delays nobody.
	Subscribe(ctx context.Context, scope Scope, uid string) (wake <-chan struct{})

	// Namespaces lists those that have a series, by cluster and name.
	Namespaces(ctx context.Context, scope Scope) ([]Namespace, error)
	// Clusters lists by name those of which the scope covers every namespace, or some namespace that has a series.
	Clusters(ctx context.Context, scope Scope) ([]Cluster, error)
	// Notices says, by cluster, why the statuses of those Clusters may be wrong. Unless needed is zero, one is behind if it has not reported since then.
	Notices(ctx context.Context, scope Scope, now, needed time.Time) ([]Notice, error)

	// Seal encrypts a secret for every replica that reads this database. The text is safe in a cookie.
	Seal(ctx context.Context, secret string, until time.Time) (string, error)
	// Unseal returns the secret, or ErrBadSeal.
	Unseal(ctx context.Context, text string, now time.Time) (string, error)
}

var (
	// ErrNotFound is the answer for what does not exist, and equally for what the scope does not cover.
	ErrNotFound = errors.New("not found")
	// ErrBadCursor means that a cursor did not come from this kind of list in this database.
	ErrBadCursor = errors.New("the cursor is not one that this list gave")
	// ErrBadSeal means that a text was not sealed with this database's key, or that its time is over.
	ErrBadSeal = errors.New("the seal is not valid")
)

// Scope is what a caller may see. The zero value covers nothing.
type Scope struct {
	// Cluster, unless it is empty, is the only cluster that is covered.
	Cluster       string
	AllNamespaces bool
	// Namespaces are exact names. They count only without AllNamespaces.
	Namespaces []string
	// Review, if it is set, says where the caller has which of the Rights. What needs one that it lacks is withheld.
	Review Review
	// ReviewKind goes with Review.
	ReviewKind KindReview
}

// CoversSame reports whether other has the same cluster and namespaces, in the same order.
func (s Scope) CoversSame(other Scope) bool {
	return s.Cluster == other.Cluster && s.AllNamespaces == other.AllNamespaces && slices.Equal(s.Namespaces, other.Namespaces)
}

// Covers reports whether the caller may see what is in n.
func (s Scope) Covers(n Namespace) bool {
	coversCluster := s.Cluster == "" || s.Cluster == n.Cluster
	coversNamespace := s.AllNamespaces || slices.Contains(s.Namespaces, n.Name)
	return coversCluster && coversNamespace
}

// Everything is the scope that covers all clusters and namespaces.
func Everything() Scope { return Scope{AllNamespaces: true} }

// Cursor is a position in a list. It is safe in a URL, and holds across restarts and replicas. It is encrypted
// and differs each time, so that it says nothing of how much others have stored.
type Cursor string

// The sizes of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// maxPageBytes ends a page early. A thousand of the largest events would take 64 MiB.
var maxPageBytes = 4 << 20

// Page chooses a part of a list.
type Page struct {
	// Limit is DefaultLimit if zero, and at most MaxLimit.
	Limit int
	// Cursor is the Next of the page before, or empty for the first page.
	Cursor Cursor
}

// List is one page.
type List[T any] struct {
	Items []T
	// Next is empty on the last page.
	Next Cursor
}

// Namespace is a namespace of one cluster.
type Namespace struct{ Cluster, Name string }

// Cluster is a source of events.
type Cluster struct {
	Name string
	// SeenAt is when its jobherald last reported. One that is over [SilentAfter] ago means that data has stopped coming.
	SeenAt time.Time
	// RecordsFrom is when its history began, or the time up to which that has been pruned.
	RecordsFrom time.Time
}
