package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// These bound the work for one run: how many of its deliveries get an answer, and how many earlier events of a type are looked at for each.
const maxLastSent, maxEarlierEvents = 10, 2000

// AddLastSent is a method of [Reader].
func (s *Store) AddLastSent(ctx context.Context, scope Scope, run *RunDetail) error {
	asked := 0
	for i, d := range slices.Backward(run.Deliveries) {
		at := slices.IndexFunc(run.Events, func(e Event) bool { return storable(e.ID) == d.EventID })
		if d.State != extension.HeldBack || at < 0 || !run.Events[at].IsTrouble() || asked == maxLastSent {
			continue
		}
		asked++
		sent, err := s.lastSent(ctx, scope, &run.Run, &run.Events[at].Event, d.Record)
		if err != nil {
			return err
		}
		if sent != nil {
			run.Deliveries[i].LastSent, run.Withheld = sent, run.Withheld|sent.Event.Withheld
		}
	}
	return nil
}

// lastSent returns nil if the sink had delivered no event of that type.
func (s *Store) lastSent(ctx context.Context, scope Scope, run *Run, held *event.Event, record extension.Record) (*Sent, error) {
	where := eventConditions(scope, EventFilter{
		Filter: Filter{Cluster: run.Cluster, Namespace: run.Job.Namespace, Series: run.Series.Name, Kind: run.Series.Kind, Until: held.Time.Add(time.Second)},
		Types:  []event.Type{held.Type},
	})
	query := fmt.Sprintf(`SELECT d.at_ms, d.channel, (SELECT body FROM events WHERE seq = earlier.seq)
		FROM (SELECT e.seq, e.uid, e.id, e.cluster FROM events e%s%s ORDER BY e.at DESC LIMIT %d) earlier CROSS JOIN deliveries d%s
		WHERE d.uid = earlier.uid AND d.event_id = earlier.id AND d.cluster = earlier.cluster AND d.sink = ? AND d.state = ? ORDER BY earlier.seq DESC LIMIT 1`,
		s.dialect.useIndex("events_by_series"), where, maxEarlierEvents, s.dialect.useIndex("deliveries_by_event"))
	found, err := read(ctx, s, query, append(where.args, record.Sink, string(extension.Delivered)), func(rows *sql.Rows) (sent Sent, err error) {
		var at int64
		if err = rows.Scan(&at, &sent.To, (*[]byte)(&sent.Event.Body)); err == nil {
			err = json.Unmarshal(sent.Event.Body, &sent.Event.Event)
		}
		sent.At = time.UnixMilli(at).UTC()
		return sent, err
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], restrictOne(ctx, scope, &found[0].Event, placeOfEvent(&found[0].Event), s.keys.Load().withholdStored)
}
