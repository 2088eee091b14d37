package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
	"github.com/jobherald/jobherald/watcher/event"
)

// pager is PagerDuty's stand-in, with outages.
type pager struct {
	*pagerdutyapi.Server
	refused atomic.Int64
}

func (p *pager) sink(name string) string {
	return fmt.Sprintf("{name: %s, match: {selector: %s=true}, pagerduty: {%s}}", name, pagedLabel, p.Settings())
}

func (p *pager) down() {
	p.Inject(func(w http.ResponseWriter, r *http.Request, e pagerdutyapi.Event) bool {
		p.refused.Add(1)
		return pagerdutyapi.Down(w, r, e)
	})
}

func (p *pager) up() error {
	p.Inject(nil)
	return nil
}

// seriesOf takes a dedup_key. For a storm's it gives "", which is no series' name.
func seriesOf(key string) string {
	_, series, _ := strings.Cut(key, "/")
	return event.ParseSeriesKey(series).Name
}

// paged names the series of each incident that has been opened.
func (p *pager) paged() (series []string) {
	for _, page := range p.Pages() {
		series = append(series, seriesOf(page.DedupKey))
	}
	return series
}

func (p *pager) awaitPage(ctx context.Context, series string) error {
	return await.Until(ctx, "the incident of "+series, func() error { return await.That(slices.Contains(p.paged(), series), "there is none") })
}

// alertTally compares what one destination has of the alerts with what the series went through. It holds their names, to find them by.
type alertTally struct {
	expected int
	// missed were in trouble and have no alert, falseAlarms were never in trouble, and leftOpen have recovered or are gone.
	missed, falseAlarms, leftOpen []string
}

// judgeIncidents takes the series that have had an incident, and those that still have one.
func judgeIncidents(all []plannedSeries, paged, open []string) (t alertTally) {
	var troubled []string
	for _, s := range all {
		if s[0].isPaged && s.hasTrouble() {
			troubled = append(troubled, s[0].seriesName())
		}
	}
	return alertTally{len(troubled), without(troubled, paged), without(paged, troubled), open}
}

// judgeOpenAlerts takes the series that a store shows with an alert. Those must be exactly the one-off runs that were left failing.
func judgeOpenAlerts(all []plannedSeries, open []string) alertTally {
	var failing, troubled []string
	for _, s := range all {
		if s.endsFailing() {
			failing = append(failing, s[0].seriesName())
		}
		if s.hasTrouble() {
			troubled = append(troubled, s[0].seriesName())
		}
	}
	falseAlarms := without(open, troubled)
	return alertTally{len(failing), without(failing, open), falseAlarms, without(open, slices.Concat(failing, falseAlarms))}
}

func without(names, others []string) []string {
	return sets.List(sets.New(names...).Delete(others...))
}

func (t alertTally) check(where string) error {
	return await.That(len(t.missed)+len(t.falseAlarms)+len(t.leftOpen) == 0,
		"%s lacks the alerts of %.200s, has false ones for %.200s, and has left open %.200s", where, fmt.Sprint(t.missed), fmt.Sprint(t.falseAlarms), fmt.Sprint(t.leftOpen))
}

// alertTallies has one for each destination.
type alertTallies struct {
	pager, bucket, postgres, sqlite alertTally
	// refused counts the requests that met the pager's outages, and invalid says how others broke its rules or limits.
	refused int64
	invalid []string
}

func (t alertTallies) check() error {
	return errors.Join(t.pager.check("PagerDuty"), t.bucket.check("the bucket"), t.postgres.check("PostgreSQL"), t.sqlite.check("SQLite"),
		await.That(len(t.invalid) == 0, "PagerDuty has refused %q", t.invalid))
}

// countAlerts lets the statuses catch up, if patient.
func (w *world) countAlerts(ctx context.Context, all []plannedSeries, isPatient bool) (t alertTallies, err error) {
	_ = await.Until(ctx, "the alerts", func() error { // what is still wrong then is the result
		t, err = w.countAlertsNow(ctx, all)
		if !isPatient {
			return err
		}
		return errors.Join(err, t.check())
	})
	return t, err
}

func (w *world) countAlertsNow(ctx context.Context, all []plannedSeries) (alertTallies, error) {
	var open []string
	for _, key := range w.pager.Open() {
		open = append(open, seriesOf(key))
	}
	inBucket, bucketErr := w.bucket.openAlerts(ctx)
	inPostgres, postgresErr := historydb.Query[string](ctx, w.histories.postgres, openAlertsQuery)
	inSQLite, sqliteErr := historydb.Query[string](ctx, w.histories.sqlite, openAlertsQuery)
	return alertTallies{
		pager: judgeIncidents(all, w.pager.paged(), open), refused: w.pager.refused.Load(), invalid: w.pager.Invalid(),
		bucket: judgeOpenAlerts(all, inBucket), postgres: judgeOpenAlerts(all, inPostgres), sqlite: judgeOpenAlerts(all, inSQLite),
	}, errors.Join(bucketErr, postgresErr, sqliteErr)
}
