package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	maxCauses   = 100
	markColumns = "r.cluster, r.namespace, r.series, r.kind, r.uid, r.name, r.outcome, r.is_stuck, r.reason, r.started_at, r.ended_at"
	// longRun is in the index runs_long. All other runs of a period were created in it, or at most this long before.
	longRun = time.Hour
)

// runWalk finds runs as "r".
type runWalk struct {
	from string
	*conditions
	// createdAt and id are the columns to order by.
	createdAt, id string
}

// runSearch walks an index that has the runs in the order of their creation. For a period, a second walk finds the long runs that are older.
type runSearch []runWalk

func runConditions(scope Scope, filter Filter) *conditions {
	where := within(scope, "r")
	where.equal("r.cluster", filter.Cluster)
	where.equal("r.namespace", filter.Namespace)
	where.equal("r.series", filter.Series)
	where.equal("r.kind", string(filter.Kind))
	where.equal("r.name", filter.Name)
	oneOf(where, "r.outcome", filter.Outcomes)
	where.selecting(filter.Selector, "r.id")
	if cause := storable(filter.Cause); cause != "" {
		withCode := likeEscaper.Replace(cause)
		if filter.AnyExitCode {
			withCode += event.ExitCodeSeparator + "%"
		}
		where.add("r.reason <> '' AND (lower(r.reason) = lower(?) OR lower(r.reason) LIKE lower(?) ESCAPE '!')", cause, withCode)
	}
	return where
}

func (s *Store) searchRuns(ctx context.Context, scope Scope, filter Filter) (runSearch, error) {
	scope, err := s.scopeOfCause(ctx, scope, filter)
	if err != nil {
		return nil, err
	}
	walk, err := s.walkInOrder(ctx, scope, filter)
	if walk.between(walk.createdAt, time.Time{}, filter.Until); filter.Since.IsZero() {
		return runSearch{walk}, err
	}
	long := runWalk{"runs r" + s.dialect.useIndex("runs_long"), runConditions(scope, filter), "r.created_at", "r.id"}
	earliest := filter.Since.Add(-longRun)
	walk.between(walk.createdAt, earliest, time.Time{})
	long.between(long.createdAt, time.Time{}, clock.EarlierSet(earliest, filter.Until))
	long.add(fmt.Sprintf("r.ended_at - r.created_at > %.0f", longRun.Seconds()))
	search := runSearch{walk, long}
	search.add("r.ended_at >= ?", roundUp(filter.Since))
	return search, err
}

func (s *Store) walkInOrder(ctx context.Context, scope Scope, filter Filter) (runWalk, error) {
	q := runWalk{conditions: runConditions(scope, filter), createdAt: "r.created_at", id: "r.id"}
	label, err := s.rarestLabel(ctx, filter.Selector)
	index := "runs_by_time"
	alongLabel := func() {
		// If it were asked for the label twice, PostgreSQL would expect few runs to have it, and sort them all.
		others := slices.DeleteFunc(slices.Clone(requirementsOf(filter.Selector)), label.Equal)
		filter.Selector = labels.NewSelector().Add(others...)
		q.conditions = runConditions(scope, filter)
		q.from, q.createdAt, q.id = "labels k CROSS JOIN runs r"+s.dialect.useIndex(""), "k.created_at", "k.owner"
		q.add("r.id = k.owner AND k.key = ? AND k.value = ?", label.Key(), label.ValuesUnsorted()[0])
	}
	switch {
	case label.isRare() && label.isInOrder():
		alongLabel()
	case label.isRare():
		index = ""
		q.add("r.id IN ("+label.owners+")", label.args...)
	case filter.Name != "":
		index = "runs_by_name"
	case filter.Series != "":
		index = "runs_by_series"
	case filter.Cause != "":
		index = "runs_by_cause"
	case len(filter.Outcomes) > 0 && !slices.Contains(filter.Outcomes, event.OutcomeSucceeded):
		index = "runs_by_outcome"
	case filter.Namespace != "" || !scope.AllNamespaces:
		index = "runs_by_namespace"
	case label.isInOrder():
		alongLabel()
	case filter.Cluster != "" || scope.Cluster != "":
		index = "runs_by_cluster"
	}
	q.from = cmp.Or(q.from, "runs r"+s.dialect.useIndex(index))
	return q, err
}

func (search runSearch) add(clause string, args ...any) {
	for _, walk := range search {
		walk.add(clause, args...)
	}
}

// union is a table "r" with the columns created_at and id, and the given ones. end gives what follows each walk's conditions.
func (search runSearch) union(columns string, end func(runWalk) string) (table string, args values) {
	var selects []string
	for _, walk := range search {
		selects = append(selects, fmt.Sprintf("SELECT * FROM (SELECT r.created_at, r.id%s FROM %s%s%s) walk", columns, walk.from, walk.conditions, end(walk)))
		args = append(args, walk.args...)
	}
	return "(" + strings.Join(selects, " UNION ALL ") + ") r", args
}

func (search runSearch) all(columns string) (table string, args values) {
	return search.union(", "+columns, func(runWalk) string { return "" })
}

// latest is a query for created_at, id and any further columns, which begin with a comma.
func (search runSearch) latest(further string, limit int) (query string, args values) {
	order := func(createdAt, id string) string {
		return fmt.Sprintf(" ORDER BY %s DESC, %s DESC LIMIT %d", createdAt, id, max(limit, 0))
	}
	table, args := search.union(further, func(walk runWalk) string { return order(walk.createdAt, walk.id) })
	return "SELECT * FROM " + table + order("r.created_at", "r.id"), args
}

// Runs is a method of [Reader].
func (s *Store) Runs(ctx context.Context, scope Scope, filter Filter, page Page) (List[Run], error) {
	after, err := s.positionOf(ctx, runList, page.Cursor)
	if err != nil {
		return List[Run]{}, err
	}
	search, err := s.searchRuns(ctx, scope, filter)
	if err != nil {
		return List[Run]{}, err
	}
	for _, walk := range search {
		if after != nil {
			walk.add("("+walk.createdAt+", "+walk.id+") < (?, ?)", after.first, after.second)
		}
	}
	ids, args := search.latest("", page.limit()+1)
	stored, err := readPage(ctx, s, runList, page, runsQuery(ids), args, scanRun)
	if err := cmp.Or(err, restrict(ctx, scope, stored.Items, (*storedRun).place, s.keys.Load().withholdRun)); err != nil {
		return List[Run]{}, err
	}
	list := List[Run]{Items: make([]Run, len(stored.Items)), Next: stored.Next}
	for i := range stored.Items {
		list.Items[i] = stored.Items[i].run()
	}
	return list, nil
}

// RunMarks is a method of [Reader].
func (s *Store) RunMarks(ctx context.Context, scope Scope, filter Filter, limit int) ([]RunMark, error) {
	marks, err := s.latestMarks(ctx, scope, filter, limit)
	if err != nil || len(marks) == 0 || len(marks) < limit {
		return marks, err
	}
	cutAt, isFound := marks[limit-1].CreatedAt, map[string]bool{}
	for _, mark := range marks {
		isFound[mark.UID] = true
	}
	filter.Since, filter.Until = clock.Later(filter.Since, cutAt), cutAt.Add(time.Second)
	going, err := s.latestMarks(ctx, scope, filter, limit)
	return append(marks, slices.DeleteFunc(going, func(mark RunMark) bool { return isFound[mark.UID] })...), err
}

func (s *Store) latestMarks(ctx context.Context, scope Scope, filter Filter, limit int) ([]RunMark, error) {
	search, err := s.searchRuns(ctx, scope, filter)
	if err != nil {
		return nil, err
	}
	query, args := search.latest(", "+markColumns, limit)
	return read(ctx, s, query, args, func(rows *sql.Rows) (RunMark, error) {
		var r runRow
		err := rows.Scan(&r.createdAt, &r.id, &r.Cluster, &r.Namespace, &r.Name, (*string)(&r.Kind), &r.uid, &r.jobName, (*string)(&r.outcome),
			&r.isStuck, &r.reason, &r.startedAt, &r.endedAt)
		return r.mark(), err
	})
}

// Failures are the outcomes that FailuresByCause counts.
func Failures() []event.Outcome { return []event.Outcome{event.OutcomeFailed, event.OutcomeUnknown} }

// FailuresByCause is a method of [Reader].
func (s *Store) FailuresByCause(ctx context.Context, scope Scope, filter Filter) ([]CauseCount, error) {
	filter.Outcomes = Failures()
	search, err := s.searchRuns(ctx, scope, filter)
	if err != nil {
		return nil, err
	}
	search.add("(r.outcome = ? OR r.reason <> ?)", string(event.OutcomeFailed), reasonUnrecorded)
	table, args := search.all("r.reason, r.ended_at")
	query := fmt.Sprintf("SELECT reason, count(*), max(ended_at) FROM %s GROUP BY reason ORDER BY 2 DESC, 3 DESC, 1 LIMIT %d", table, maxCauses)
	causes, err := read(ctx, s, query, args, func(rows *sql.Rows) (c CauseCount, err error) {
		var at int64
		err = rows.Scan(&c.Cause, &c.Count, &at)
		c.LatestAt = timeOf(at)
		return c, err
	})
	if err := cmp.Or(err, restrictOne(ctx, scope, &causes, place{namespace: filter.Namespace}, withholdCauses)); err != nil {
		return nil, err
	}
	return causes, nil
}

// OutcomeCounts is a method of [Reader].
func (s *Store) OutcomeCounts(ctx context.Context, scope Scope, filter Filter) (map[event.Outcome]int, error) {
	search, err := s.searchRuns(ctx, scope, filter)
	if err != nil {
		return nil, err
	}
	counts := map[event.Outcome]int{}
	table, args := search.all("r.outcome")
	_, err = read(ctx, s, "SELECT outcome, count(*) FROM "+table+" GROUP BY outcome", args, func(rows *sql.Rows) (outcome event.Outcome, err error) {
		var count int
		err = rows.Scan(&outcome, &count)
		counts[outcome] = count
		return outcome, err
	})
	return counts, err
}
