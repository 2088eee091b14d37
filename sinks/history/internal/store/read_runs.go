package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	maxCauses   = 100
	markColumns = "r.cluster, r.namespace, r.series, r.kind, r.uid, r.name, r.outcome, r.is_stuck, r.reason, r.created_at, r.started_at, r.ended_at"
)

// runSearch finds runs as "r", along an index that has them in the order of their creation.
type runSearch struct {
	from string
	*conditions
	// createdAt and id are the columns to order by.
	createdAt, id string
}

func runConditions(scope Scope, filter Filter) *conditions {
	where := within(scope, "r")
	where.equal("r.cluster", filter.Cluster)
	where.equal("r.namespace", filter.Namespace)
	where.equal("r.series", filter.Series)
	where.equal("r.kind", string(filter.Kind))
	where.equal("r.name", filter.Name)
	oneOf(where, "r.outcome", filter.Outcomes)
	where.selecting(filter.Selector, "r.id")
	return where
}

func (s *Store) searchRuns(ctx context.Context, scope Scope, filter Filter) (runSearch, error) {
	q := runSearch{conditions: runConditions(scope, filter), createdAt: "r.created_at", id: "r.id"}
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
	q.between(q.createdAt, filter.Since, filter.Until)
	return q, err
}

func (q runSearch) latest(columns string, limit int) string {
	return fmt.Sprintf("SELECT %s FROM %s%s ORDER BY %s DESC, %s DESC LIMIT %d", columns, q.from, q.conditions, q.createdAt, q.id, max(limit, 0))
}

// Runs is a method of [Reader].
func (s *Store) Runs(ctx context.Context, scope Scope, filter Filter, page Page) (List[Run], error) {
	after, err := s.positionOf(ctx, runList, page.Cursor)
	if err != nil {
		return List[Run]{}, err
	}
	q, err := s.searchRuns(ctx, scope, filter)
	if err != nil {
		return List[Run]{}, err
	}
	if after != nil {
		q.add("("+q.createdAt+", "+q.id+") < (?, ?)", after.first, after.second)
	}
	stored, err := readPage(ctx, s, runList, page, runsQuery(q.latest("r.id", page.limit()+1)), q.args, scanRun)
	if err := cmp.Or(err, restrict(ctx, scope, stored.Items, (*storedRun).namespace, s.keys.Load().withholdRun)); err != nil {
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
	q, err := s.searchRuns(ctx, scope, filter)
	if err != nil {
		return nil, err
	}
	return read(ctx, s, q.latest(markColumns, limit), q.args, scope.scanMark)
}

// Overlapping is a method of [Reader].
func (s *Store) Overlapping(ctx context.Context, scope Scope, filter Filter, limit int) ([]RunMark, error) {
	where := runConditions(scope, filter)
	where.add("r.cluster IN (SELECT name FROM clusters) AND r.ended_at >= ?", seconds(filter.Since))
	if !filter.Until.IsZero() {
		where.add("r.started_at < ?", roundUp(filter.Until))
	}
	query := fmt.Sprintf("SELECT %s FROM runs r%s%s ORDER BY r.ended_at DESC, r.id DESC LIMIT %d", markColumns, s.dialect.useIndex("runs_by_end"), where, max(limit, 0))
	return read(ctx, s, query, where.args, scope.scanMark)
}

func (s Scope) scanMark(rows *sql.Rows) (RunMark, error) {
	var r runRow
	err := rows.Scan(&r.Cluster, &r.Namespace, &r.Name, (*string)(&r.Kind), &r.uid, &r.jobName, (*string)(&r.outcome), &r.isStuck, &r.reason, &r.createdAt, &r.startedAt, &r.endedAt)
	mark := r.mark()
	if s.Review != nil { // thousands of marks are not worth a review of each namespace
		mark.Reason = ""
	}
	return mark, err
}

// FailuresByCause is a method of [Reader].
func (s *Store) FailuresByCause(ctx context.Context, scope Scope, filter Filter) ([]CauseCount, error) {
	q, err := s.searchRuns(ctx, scope, filter)
	if err != nil {
		return nil, err
	}
	oneOf(q.conditions, "r.outcome", []event.Outcome{event.OutcomeFailed, event.OutcomeUnknown})
	q.add("(r.outcome = ? OR r.reason <> ?)", string(event.OutcomeFailed), reasonUnrecorded)
	query := fmt.Sprintf(`SELECT reason, failures, uid, created_at FROM (
		SELECT r.reason, r.uid, r.created_at, count(*) OVER (PARTITION BY r.reason) AS failures,
			row_number() OVER (PARTITION BY r.reason ORDER BY r.created_at DESC, r.id DESC) AS place
		FROM %s%s) failed WHERE place = 1 ORDER BY failures DESC, reason LIMIT %d`, q.from, q.conditions, maxCauses)
	causes, err := read(ctx, s, query, q.args, func(rows *sql.Rows) (c CauseCount, err error) {
		var at int64
		err = rows.Scan(&c.Reason, &c.Count, &c.LatestUID, &at)
		c.LatestAt = timeOf(at)
		return c, err
	})
	if err := cmp.Or(err, restrictOne(ctx, scope, &causes, filter.Namespace, withholdCauses)); err != nil {
		return nil, err
	}
	return causes, nil
}

// OutcomeCounts is a method of [Reader].
func (s *Store) OutcomeCounts(ctx context.Context, scope Scope, filter Filter) (map[event.Outcome]int, error) {
	q, err := s.searchRuns(ctx, scope, filter)
	if err != nil {
		return nil, err
	}
	return countBy[event.Outcome](ctx, s, "r.outcome", q.from, q.conditions)
}

func countBy[K comparable](ctx context.Context, s *Store, column, from string, where *conditions) (map[K]int, error) {
	counts := map[K]int{}
	query := fmt.Sprintf("SELECT %[1]s, count(*) FROM %[2]s%[3]s GROUP BY %[1]s", column, from, where)
	_, err := read(ctx, s, query, where.args, func(rows *sql.Rows) (key K, err error) {
		var count int
		err = rows.Scan(&key, &count)
		counts[key] = count
		return key, err
	})
	return counts, err
}
