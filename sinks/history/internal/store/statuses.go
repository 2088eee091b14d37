package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// WriteStatuses is the method of [extension.StatusKeeper], for up to 500 statuses. It must not be called twice at once.
func (s *Store) WriteStatuses(ctx context.Context, leader extension.Leader, statuses []event.Status) (refused []event.SeriesKey, err error) {
	w := statusWrite{Leader: leader}
	if len(statuses) == 0 {
		err = s.use(ctx, func(c *connection) (err error) {
			w.installs, err = installsOf(ctx, session{s.dialect, c.readers}, leader.Cluster)
			return err
		})
		if err == nil && s.isOlder(leader, w.installs[leader.Instance]) {
			err = extension.ErrStatusesLost
		}
		return nil, err
	}
	isOlder := false
	err = s.transact(ctx, func(tx session, _ int64) (err error) {
		if w.installs, err = installsOf(ctx, tx, leader.Cluster); err != nil {
			return err
		}
		if isOlder = s.isOlder(leader, w.installs[leader.Instance]); isOlder {
			return nil
		}
		refused, err = w.write(ctx, tx, statuses)
		return err
	})
	switch {
	case isOlder:
		return nil, extension.ErrStatusesLost
	case err != nil:
		return nil, err
	}
	s.statusWrites.Store(installKeyOf(leader), w.mark)
	return refused, nil
}

// isOlder reports, once, that the database lacks statuses which this store has written.
func (s *Store) isOlder(leader extension.Leader, stored install) bool {
	written, hasWritten := s.statusWrites.Load(installKeyOf(leader))
	if !hasWritten || stored.writes >= written.(int64) {
		return false
	}
	s.statusWrites.Delete(installKeyOf(leader))
	return true
}

type statusWrite struct {
	extension.Leader
	installs map[string]install
	now      time.Time
	// mark follows the clock, since a mere count could be higher in a file that was put aside and is back.
	mark int64
}

func (w *statusWrite) write(ctx context.Context, tx session, statuses []event.Status) (refused []event.SeriesKey, err error) {
	w.now = time.Now()
	w.mark = max(w.installs[w.Instance].writes+1, w.now.UnixMicro())
	b := newBatch()
	keys := map[SeriesKey]bool{}
	for i := range statuses {
		keys[keyIn(w.Cluster, statuses[i].SeriesKey)] = true
	}
	stored, err := loadSeries(ctx, tx, keys)
	if err != nil {
		return nil, err
	}
	for i := range statuses {
		status := encodable(&statuses[i])
		key := keyIn(w.Cluster, status.SeriesKey)
		row := stored[key]
		switch {
		case row == nil && (status.Forgotten || !w.Matches(status)):
			continue
		case row == nil:
			row = b.seriesRow(key)
			stored[key] = row
		}
		if !w.offer(row, status) {
			refused = append(refused, status.SeriesKey)
			continue
		}
		b.series[key] = row
	}
	own := values{storable(w.Cluster), w.Instance, w.mark, w.now.UnixMilli()}
	if err := tx.insert(ctx, "installs (cluster, name, writes, reported_at_ms)", replacing("cluster, name", "writes, reported_at_ms"), []values{own}); err != nil {
		return nil, err
	}
	return refused, b.save(ctx, tx)
}

// encodable keeps one status with a time that JSON cannot hold, such as a silence past the year 9999, from holding up all others.
func encodable(s *event.Status) *event.Status {
	if _, err := json.Marshal(s); err == nil {
		return s
	}
	plain := &event.Status{SeriesKey: s.SeriesKey, Revision: s.Revision, State: s.State, Running: s.Running, Queued: s.Queued, Recurring: s.Recurring}
	if a := s.Alert; a != nil {
		plain.Alert = &event.Alert{ID: a.ID, Cluster: a.Cluster, Namespace: a.Namespace, Series: a.Series, State: a.State, Summary: a.Summary}
	}
	return plain
}

// offer is false if the row has a higher revision. An install that forgets a series leaves it to any other that has it.
func (w *statusWrite) offer(row *seriesRow, status *event.Status) bool {
	isAnothers := !row.status.Forgotten && row.install != "" && row.install != w.Instance
	switch {
	case status.Forgotten && isAnothers:
		if row.rival == w.Instance {
			row.rival = ""
		}
		return true
	case status.Forgotten && row.rival != "" && !w.installs[row.rival].isSilent(w.now):
		row.install, row.rival = row.rival, ""
		return true
	case status.Revision < row.status.Revision:
		return false
	case status.Forgotten:
		row.rival = ""
	case isAnothers:
		if row.rival != w.Instance {
			row.sharedAt = w.now.UnixMilli()
		}
		row.rival = row.install
	}
	row.install = w.Instance
	row.setStatus(status)
	return true
}

// EachKnownSeries passes on, some at a time, the series that have a status of this install, or one from before schema 2.
func (s *Store) EachKnownSeries(ctx context.Context, leader extension.Leader, take func([]event.SeriesKey)) error {
	for _, of := range []struct{ index, condition, install string }{
		{"series_by_install", "is_known AND install = ?", leader.Instance},
		{"series_by_install", "is_known AND install = ?", ""},
		{"series_by_rival", "rival <> '' AND rival = ?", leader.Instance},
	} {
		query := fmt.Sprintf(`SELECT namespace, name, kind FROM series%s WHERE cluster = ? AND %s AND (namespace, name, kind) > (?, ?, ?)
			ORDER BY namespace, name, kind LIMIT %d`, s.dialect.useIndex(of.index), of.condition, maxBatch)
		for after := (event.SeriesKey{}); ; {
			args := values{storable(leader.Cluster), of.install, after.Namespace, after.Name, string(after.Kind)}
			keys, err := read(ctx, s, query, args, func(rows *sql.Rows) (key event.SeriesKey, err error) {
				err = rows.Scan(&key.Namespace, &key.Name, &key.Kind)
				return key, err
			})
			if err != nil {
				return err
			}
			if len(keys) == 0 {
				break
			}
			after = keys[len(keys)-1]
			take(keys)
		}
	}
	return nil
}
