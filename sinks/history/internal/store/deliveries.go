package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

// A delivery is final, so that neither a reminder nor a repeat after a crash hides when someone was first told.
const updateDelivery = `ON CONFLICT (uid, event_id, cluster, sink) DO UPDATE
	SET state = excluded.state, at_ms = excluded.at_ms, reason = excluded.reason, channel = excluded.channel,
		attempts = CASE WHEN excluded.attempts > deliveries.attempts THEN excluded.attempts ELSE deliveries.attempts END
	WHERE deliveries.state <> 'delivered' AND (excluded.state = 'delivered' OR excluded.at_ms >= deliveries.at_ms)`

// WriteDeliveries stores the records, whether or not their events have come yet. It may be called again with the same.
func (s *Store) WriteDeliveries(ctx context.Context, records []extension.Record) error {
	for chunk := range slices.Chunk(records, maxBatch) {
		err := s.transact(ctx, func(tx session, _ int64) error {
			return tx.insert(ctx, "deliveries (uid, event_id, cluster, sink, state, attempts, at_ms, reason, channel)", updateDelivery, deliveryRows(chunk))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// deliveryRows has one row for each event and sink, because one statement of PostgreSQL's cannot change a row twice.
func deliveryRows(records []extension.Record) (rows []values) {
	var keys []extension.RecordKey
	latest := map[extension.RecordKey]extension.Record{}
	for _, r := range records {
		k := extension.RecordKey{Cluster: storable(r.Cluster), UID: storable(r.UID), EventID: storable(r.EventID), Sink: storable(r.Sink)}
		before, isKnown := latest[k]
		if !isKnown {
			keys = append(keys, k)
		}
		if supersedes(r, before) {
			r.Attempts = max(r.Attempts, before.Attempts)
			latest[k] = r
		}
	}
	for _, k := range keys {
		d := latest[k]
		rows = append(rows, values{k.UID, k.EventID, k.Cluster, k.Sink, string(d.State), d.Attempts, d.At.UnixMilli(), storable(d.Reason), storable(d.To)})
	}
	return rows
}

// supersedes is the condition of updateDelivery.
func supersedes(next, before extension.Record) bool {
	if before.State == extension.Delivered {
		return false
	}
	return next.State == extension.Delivered || !next.At.Before(before.At)
}

// deliveriesOf is for a run that the caller may see.
func (s *Store) deliveriesOf(ctx context.Context, run runKey) ([]Delivery, error) {
	query := `SELECT d.event_id, d.sink, d.state, d.attempts, d.at_ms, d.reason, d.channel FROM deliveries d` + s.dialect.useIndex("deliveries_by_event") + `
		CROSS JOIN events e WHERE d.uid = ? AND d.cluster = ? AND e.uid = d.uid AND e.id = d.event_id AND e.cluster = d.cluster ORDER BY e.seq, d.sink`
	return read(ctx, s, query, values{run.uid, run.cluster}, func(rows *sql.Rows) (d Delivery, err error) {
		var at int64
		err = rows.Scan(&d.EventID, &d.Sink, &d.State, &d.Attempts, &at, &d.Reason, &d.To)
		d.Cluster, d.UID, d.At = run.cluster, run.uid, time.UnixMilli(at).UTC()
		return d, err
	})
}
