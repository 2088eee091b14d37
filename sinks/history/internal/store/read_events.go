package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// maxTailScan bounds the work of one call of EventsAfter, for a filter that few events fit.
const maxTailScan = 20_000

func eventConditions(scope Scope, filter EventFilter) *conditions {
	where := within(scope, "e")
	where.equal("e.cluster", filter.Cluster)
	where.equal("e.namespace", filter.Namespace)
	where.equal("e.series", filter.Series)
	oneOf(where, "e.outcome", filter.Outcomes)
	oneOf(where, "e.type", shortTypes(filter.Types))
	where.between("e.at", filter.Since, filter.Until)
	where.selecting(filter.Selector, "e.owner")
	if filter.Kind != "" { // it has no column, since few names have two kinds, and the table is large
		where.add("e.body LIKE ? ESCAPE '!'", `%"series":{"kind":"`+likeEscaper.Replace(storable(string(filter.Kind)))+`"%`)
	}
	if filter.Name != "" {
		where.add("e.uid IN (SELECT uid FROM runs WHERE name = ?)", storable(filter.Name))
	}
	return where
}

func shortTypes(types []event.Type) (short []string) {
	for _, t := range types {
		short = append(short, t.Short())
	}
	return short
}

func isAboutJob(t event.Type) bool { return strings.HasPrefix(t.Short(), "job.") }

// Events is a method of [Reader].
func (s *Store) Events(ctx context.Context, scope Scope, filter EventFilter, page Page) (List[Event], error) {
	after, err := s.positionOf(ctx, eventList, page.Cursor)
	if err != nil {
		return List[Event]{}, err
	}
	label, err := s.rarestLabel(ctx, filter.Selector)
	if err != nil {
		return List[Event]{}, err
	}
	where, index := eventConditions(scope, filter), "events_by_time"
	if err := s.restrictSelector(ctx, scope, filter, where); err != nil {
		return List[Event]{}, err
	}
	switch {
	case label.isRare():
		index = ""
		where.add("e.seq IN (SELECT x.seq FROM ("+label.owners+") found CROSS JOIN runs o CROSS JOIN events x"+
			" WHERE o.id = found.owner AND x.uid = o.uid AND x.owner = o.id UNION ALL "+label.owners+")", slices.Concat(label.args, label.args)...)
	case filter.Name != "":
		index = "events_by_uid"
	case len(filter.Types) > 0 && !slices.ContainsFunc(filter.Types, isAboutJob): // these are few
		index = "events_by_type"
	case filter.Series != "":
		index = "events_by_series"
	case filter.Namespace != "" || !scope.AllNamespaces:
		index = "events_by_namespace"
	case len(filter.Types) > 0:
		index = "events_by_type"
	case filter.Cluster != "" || scope.Cluster != "":
		index = "events_by_cluster"
	}
	if after != nil {
		where.add("(e.at, e.seq) < (?, ?)", after.first, after.second)
	}
	const order = "e.at DESC, e.seq DESC"
	seqs := fmt.Sprintf("SELECT e.seq FROM events e%s%s ORDER BY %s LIMIT %d", s.dialect.useIndex(index), where, order, page.limit()+1)
	list, err := readPage(ctx, s, eventList, page, eventsQuery(seqs, order), where.args, scanEvent)
	if err := cmp.Or(err, s.restrictEvents(ctx, scope, list.Items)); err != nil {
		return List[Event]{}, err
	}
	return list, nil
}

// eventsQuery takes a query for seqs.
func eventsQuery(seqs, order string) string {
	return "SELECT e.at, e.seq, e.body FROM (" + seqs + ") page CROSS JOIN events e WHERE e.seq = page.seq ORDER BY " + order
}

// scanEvent gives a position that holds the event's time and seq.
func scanEvent(rows *sql.Rows) (found placed[Event], err error) {
	err = rows.Scan(&found.first, &found.second, (*[]byte)(&found.item.Body))
	if err == nil {
		err = json.Unmarshal(found.item.Body, &found.item.Event)
	}
	found.size = len(found.item.Body)
	return found, err
}

func (s *Store) head(ctx context.Context) (int64, error) {
	seqs, err := read(ctx, s, "SELECT seq FROM head", nil, scanOne[int64])
	if len(seqs) == 0 {
		return 0, cmp.Or(err, s.explain(sql.ErrNoRows))
	}
	return seqs[0], err
}

// Start is a method of [Reader].
func (s *Store) Start(ctx context.Context, since time.Time) (Cursor, error) {
	seq, err := s.head(ctx)
	if err != nil {
		return "", err
	}
	if !since.IsZero() {
		// For a plain min(seq), PostgreSQL would read every older event in search of the first that fits.
		query := "SELECT coalesce(min(seq - 1), ?) FROM events WHERE at >= ?"
		before, err := read(ctx, s, query, values{seq, roundUp(since)}, scanOne[int64])
		if err != nil {
			return "", err
		}
		seq = min(seq, before[0])
	}
	return s.cursorAt(eventTail, position{first: seq}), nil
}

// EventsAfter is a method of [Reader].
func (s *Store) EventsAfter(ctx context.Context, scope Scope, filter EventFilter, after Cursor, limit int) (Tail, error) {
	// Writers take turns, so no event up to the head can still appear.
	head, err := s.head(ctx)
	if err != nil {
		return Tail{}, err
	}
	// This comes second, since the first read may have found another database, which refuses the cursor.
	from, err := s.positionOf(ctx, eventTail, after)
	if err != nil {
		return Tail{}, err
	}
	from, limit = cmp.Or(from, &position{}), Page{Limit: limit}.limit()
	if from.first > head { // the database has been restored from a backup
		return Tail{}, ErrBadCursor
	}
	to := min(from.first+maxTailScan, head)
	where := eventConditions(scope, filter)
	if err := s.restrictSelector(ctx, scope, filter, where); err != nil {
		return Tail{}, err
	}
	where.add("e.seq > ? AND e.seq <= ?", from.first, to)
	seqs := fmt.Sprintf("SELECT e.seq FROM events e%s%s ORDER BY e.seq LIMIT %d", s.dialect.useIndex(""), where, limit)
	found, err := read(ctx, s, eventsQuery(seqs, "e.seq"), where.args, scanEvent)
	if err != nil {
		return Tail{}, err
	}
	var tail Tail
	for _, e := range found {
		e.item.Cursor = s.cursorAt(eventTail, position{first: e.second})
		tail.Events = append(tail.Events, e.item)
	}
	if err := s.restrictEvents(ctx, scope, tail.Events); err != nil {
		return Tail{}, err
	}
	if len(found) == limit {
		to = found[limit-1].second
	}
	tail.Next, tail.More = s.cursorAt(eventTail, position{first: to}), to < head
	return tail, nil
}

// Position is a method of [Reader].
func (s *Store) Position(ctx context.Context, cursor Cursor) (int64, error) {
	at, err := s.positionOf(ctx, eventTail, cursor)
	return cmp.Or(at, &position{}).first, err
}
