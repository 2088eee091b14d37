package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// maxRepeats is the most job.progress events, and the most job.retrying, that are read for one run. Nothing else bounds their number.
const maxRepeats = 100

// runsQuery takes a query for IDs, so that events are fetched only for the runs on the page.
func runsQuery(ids string) string {
	return `SELECT r.created_at, r.id, r.series, r.kind, r.outcome, r.is_stuck, r.reason, r.started_at, r.ended_at, r.usual, coalesce(e.body, r.stand_in), c.body FROM (` + ids + `) page
		JOIN runs r ON r.id = page.id LEFT JOIN events e ON e.seq = r.event_seq
		LEFT JOIN events c ON c.seq = r.cause_seq AND r.cause_seq <> r.event_seq ORDER BY r.created_at DESC, r.id DESC`
}

// storedRun is what a Run is made from.
type storedRun struct {
	row       runRow
	described event.Event
	// caused is an earlier event that has the cause, if described has none.
	caused   *event.Event
	withheld Rights
}

func scanRun(rows *sql.Rows) (found placed[storedRun], err error) {
	r := &found.item
	var body, causeBody sql.RawBytes
	err = rows.Scan(&found.first, &found.second, &r.row.Name, &r.row.Kind, &r.row.outcome, &r.row.isStuck, &r.row.reason, &r.row.startedAt, &r.row.endedAt, &r.row.usual, &body, &causeBody)
	if err == nil {
		err = json.Unmarshal(body, &r.described)
	}
	needsEarlierCause := len(causeBody) > 0 && r.described.Data.Cause == nil
	if err == nil && needsEarlierCause {
		err = json.Unmarshal(causeBody, &r.caused)
	}
	found.size = len(body) + len(causeBody)
	return found, err
}

func (r *storedRun) place() place { return placeIn(r.described.Data.Namespace(), &r.described) }

func (r *storedRun) run() Run {
	run := Run{Data: r.described.Data, IsStuck: r.row.isStuck, IsUnrecorded: r.row.isUnrecorded(), Withheld: r.withheld}
	if r.caused != nil {
		run.Cause = r.caused.Data.Cause
	}
	run.Series = cmp.Or(run.Series, &event.Series{}) // schema 1 lets a stored event have none
	run.Series.Name, run.Series.Kind, run.Job.Outcome = r.row.Name, r.row.Kind, r.row.outcome
	if r.row.usual != noUsual {
		run.Usual = new(time.Duration(r.row.usual) * time.Second)
	}
	run.Pace = paceOf(&run.Data, r.row.mark().Duration(), run.Usual)
	if r.row.reason == reasonUnrecorded { // its last event is no longer true
		run.Data = event.Data{Cluster: run.Cluster, Job: run.Job, CronJob: run.CronJob, Series: run.Series, Reason: reasonUnrecorded}
		run.Summary = fmt.Sprintf("%s %s/%s is no longer followed, and the history has no event of its end", run.Job.Noun(), run.Job.Namespace, run.Job.Name)
		if !run.IsUnrecorded {
			run.Job.FinishedAt, run.Job.DurationSeconds = timeOf(r.row.endedAt), new(max(r.row.endedAt-r.row.startedAt, 0))
			run.Summary = fmt.Sprintf("%s %s/%s has the outcome %s, but the history has no event of its end", run.Job.Noun(), run.Job.Namespace, run.Job.Name, r.row.outcome)
		}
	}
	return run
}

// storedDetail is what a RunDetail is made from.
type storedDetail struct {
	run        storedRun
	events     []Event
	deliveries []Delivery
}

// Run is a method of [Reader].
func (s *Store) Run(ctx context.Context, scope Scope, uid string) (RunDetail, error) {
	stored, err := s.readDetail(ctx, scope, uid)
	if err == nil {
		err = restrictOne(ctx, scope, &stored, stored.run.place(), s.keys.Load().withholdDetail)
	}
	if err != nil {
		return RunDetail{}, err
	}
	detail := RunDetail{stored.run.run(), stored.events, stored.deliveries}
	for _, e := range detail.Events {
		detail.Withheld |= e.Withheld
	}
	for _, d := range detail.Deliveries {
		detail.Withheld |= d.Withheld
	}
	return detail, nil
}

func (s *Store) readDetail(ctx context.Context, scope Scope, uid string) (detail storedDetail, err error) {
	where := within(scope, "r")
	where.add("r.uid = ?", storable(uid))
	found, err := read(ctx, s, runsQuery("SELECT r.id FROM runs r"+s.dialect.useIndex("runs_by_uid")+where.String()), where.args, scanRun)
	if err != nil || len(found) == 0 {
		return detail, cmp.Or(err, ErrNotFound)
	}
	detail.run = found[0].item
	key := runKey{storable(detail.run.described.Data.Cluster), storable(uid)}
	ofRun := "SELECT seq FROM events" + s.dialect.useIndex("events_by_uid") + " WHERE uid = ? AND cluster = ?"
	latest := fmt.Sprintf(" UNION ALL SELECT seq FROM (%s AND type = ? ORDER BY seq DESC LIMIT %d) latest", ofRun, maxRepeats)
	progress, retrying := event.JobProgress.Short(), event.JobRetrying.Short()
	args := values{key.uid, key.cluster, progress, retrying, key.uid, key.cluster, progress, key.uid, key.cluster, retrying}
	events, err := read(ctx, s, eventsQuery(ofRun+" AND type NOT IN (?, ?)"+latest+latest, "e.seq"), args, scanEvent)
	if err != nil {
		return detail, err
	}
	isShown := map[string]bool{}
	for _, e := range events {
		detail.events, isShown[storable(e.item.ID)] = append(detail.events, e.item), true
	}
	deliveries, err := s.deliveriesOf(ctx, key)
	detail.deliveries = slices.DeleteFunc(deliveries, func(d Delivery) bool { return !isShown[d.EventID] })
	return detail, err
}
