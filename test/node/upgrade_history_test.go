//go:build node && upgrade

package node

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/watcher/event"
)

// listed returns every item of one of the API's lists, once that comes without a notice.
func listed[T any](u *upgrade, route string) (items []T) {
	u.Helper()
	u.until("the API's "+route, func() error {
		items = nil
		for query := ""; ; {
			var page struct {
				Items   []T
				Next    string
				Notices []struct{ Message string }
			}
			body, err := shared.Kubectl(u.ctx, "", "get", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:8081/proxy/api/v1/%s?limit=200%s", u.namespace, u.firstNew, route, query))
			if err != nil {
				return err
			}
			u.must(json.Unmarshal([]byte(body), &page))
			if items = append(items, page.Items...); page.Next == "" || len(page.Notices) > 0 {
				return await.That(len(page.Notices) == 0, "it says %v", page.Notices)
			}
			query = "&cursor=" + url.QueryEscape(page.Next)
		}
	})
	return items
}

// awaitAlerts passes over the failed Jobs for which nobody is on call.
func (u *upgrade) awaitAlerts(series ...string) {
	u.Helper()
	known := slices.Concat(oldTroubles, u.load.paged, []string{"silenced"})
	u.awaitNames("the API's alerts", series, func() (open []string) {
		for _, alert := range listed[event.Alert](u, "alerts") {
			if slices.Contains(known, alert.Series.Name) {
				open = append(open, alert.Series.Name)
			}
		}
		return open
	})
}

// checkHistory wants each event that the webhook got, which it got once, with that delivery; and each run with its verdict.
func (u *upgrade) checkHistory() {
	u.Helper()
	sent := func() (ids []string) {
		for _, e := range u.hook.Events() {
			ids = append(ids, e.ID)
		}
		return ids
	}
	for what, query := range map[string]string{
		"events":     "SELECT id FROM events",
		"deliveries": "SELECT event_id FROM deliveries WHERE sink = 'hook' AND state = 'delivered'",
	} {
		u.until("the history's "+what, func() error {
			stored, err := historydb.Query[string](u.ctx, u.history, query)
			u.must(err)
			return sameNames(stored, sent())
		})
	}

	var want []string
	for uid, verdict := range u.load.verdicts {
		want = append(want, uid+" "+verdict.Short())
	}
	u.awaitNames("the API's runs", want, func() (got []string) {
		for _, run := range listed[event.Data](u, "runs") {
			got = append(got, run.Job.UID+" job."+string(run.Job.Outcome))
		}
		return got
	})
	u.awaitAlerts(append(slices.Clone(u.load.paged), "silenced")...)
	u.Logf("the history has all %d runs and %d events, and the webhook got none twice", len(want), len(sent()))
}
