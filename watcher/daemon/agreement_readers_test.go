package daemon

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

// dumpHistory returns nil while there is no database.
func (w *world) dumpHistory() []byte {
	if _, err := os.Stat(w.historyPath()); err != nil {
		return nil
	}
	db, err := sql.Open("sqlite", w.historyPath())
	w.must(err)
	defer db.Close()
	_, err = db.ExecContext(w.Context(), "VACUUM INTO ?", w.historyPath()+".dump")
	w.must(err)
	dump, err := os.ReadFile(w.historyPath() + ".dump")
	w.must(err)
	return dump
}

func listFromAPI[Item any](w *world, route string) (items []Item, faults []string) {
	answer := httptest.NewRecorder()
	w.api.ServeHTTP(answer, httptest.NewRequestWithContext(w.Context(), http.MethodGet, "http://localhost/api/v1/"+route, nil))
	var list struct {
		Items   []Item
		Next    string
		Notices []json.RawMessage
	}
	if json.Unmarshal(answer.Body.Bytes(), &list) != nil || answer.Code != http.StatusOK || list.Next != "" || len(list.Notices) > 0 {
		return nil, []string{fmt.Sprintf("the API answers %d: %.500s %s", answer.Code, answer.Body, list.Notices)}
	}
	return list.Items, nil
}

func (w *world) checkAPI(overview status.Overview, alerts map[event.SeriesKey]*event.AlertDetail) []string {
	if !w.hasHistory {
		return nil
	}
	asJSON := func(alert *event.Alert) string {
		encoded, err := json.Marshal(alert)
		w.must(err)
		return string(encoded)
	}
	listed, faults := listFromAPI[*event.Alert](w, "alerts")
	got, want := map[event.SeriesKey]string{}, map[event.SeriesKey]string{}
	for _, alert := range listed {
		got[alert.Key()] = asJSON(alert)
	}
	for key, alert := range alerts {
		want[key] = asJSON(&alert.Alert)
	}
	faults = append(faults, differences("the API's alert", got, want)...)

	statuses, failed := listFromAPI[event.Status](w, "series")
	unfinished, wantUnfinished, isListed := map[event.SeriesKey]int{}, map[event.SeriesKey]int{}, map[event.SeriesKey]bool{}
	for _, s := range statuses {
		unfinished[s.SeriesKey], isListed[s.SeriesKey] = s.Running+s.Queued, true
		if alert := alerts[s.SeriesKey]; alert == nil && s.State.IsTrouble() || alert != nil && alert.State != s.State {
			faults = append(faults, fmt.Sprintf("the API's state: %s is %s", s.SeriesKey, s.State))
		}
	}
	for _, r := range w.runs {
		if key := w.keyOfRun(r); r.outcome == "" && key.Name != "" {
			wantUnfinished[key]++
		}
	}
	for _, c := range w.liveCrons() {
		if key := w.keyOfCron(c); key.Name != "" && (!isListed[key] || !slices.Contains(overview.Series, key)) {
			faults = append(faults, fmt.Sprintf("no status: %s", key))
		}
	}
	return slices.Concat(faults, failed, differences("the API's unfinished runs", unfinished, wantUnfinished))
}

// differences takes an absent value for the zero one.
func differences[K, V comparable](what string, got, want map[K]V) (faults []string) {
	all := maps.Clone(got)
	maps.Copy(all, want)
	for key := range all {
		if got[key] != want[key] {
			faults = append(faults, fmt.Sprintf("%s: %v has %v, want %v", what, key, got[key], want[key]))
		}
	}
	return faults
}

// gauges returns a metric's values by those of its labels, which are in the order of their names.
func (w *world) gauges(name string) map[[2]string]int {
	families, err := w.registry.Gather()
	w.must(err)
	values := map[[2]string]int{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name {
				var labels [2]string
				for i, label := range metric.GetLabel() {
					labels[i] = label.GetValue()
				}
				values[labels] = int(metric.GetGauge().GetValue())
			}
		}
	}
	return values
}

func (w *world) checkMetrics(alerts map[event.SeriesKey]*event.AlertDetail) (faults []string) {
	counts, stale := map[[2]string]int{}, w.gauges("jobherald_cronjob_stale")
	for key, alert := range alerts {
		counts[[2]string{key.Namespace, string(alert.State)}]++
		if c := alert.Condition(event.CronJobStale); c != nil && stale[[2]string{c.Event.Data.CronJob.Name, key.Namespace}] != 1 {
			faults = append(faults, fmt.Sprintf("jobherald_cronjob_stale lacks %s", key))
		}
	}
	hasStaleAlert := func(key event.SeriesKey) bool { return alerts[key].Condition(event.CronJobStale) != nil }
	for labels, isStale := range stale {
		if isStale == 1 && !slices.ContainsFunc(w.latestCronJob(labels[1], labels[0]).keys, hasStaleAlert) {
			faults = append(faults, fmt.Sprintf("jobherald_cronjob_stale has %v without an alert", labels))
		}
	}
	open, incidents := w.gauges("jobherald_open_alerts"), map[[2]string]int{}
	w.locked(func() {
		for _, p := range w.pagers {
			if !p.isRemoved {
				incidents[[2]string{p.name}] = len(p.open)
			}
		}
	})
	return slices.Concat(faults, differences("jobherald_alerts", w.gauges("jobherald_alerts"), counts), differences("jobherald_open_alerts", open, incidents))
}

func (w *world) checkNothingIsLeft() {
	w.exit(true)
	loaded := w.load()
	for key, record := range loaded.Watch.State.Alerts {
		w.Errorf("still saved: the alert of %s, %+v", key, record)
	}
	for _, page := range loaded.Backlog {
		encoded, err := page.MarshalBinary()
		w.must(err)
		if bytes.Contains(encoded, []byte(`"told"`)) {
			w.Errorf("still saved: the log %.300s", encoded)
		}
	}
}
