package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAPageOfLargeEventsEndsEarlyAndLeadsToTheRest(t *testing.T) {
	usual := *store.MaxPageBytes
	t.Cleanup(func() { *store.MaxPageBytes = usual })
	*store.MaxPageBytes = 10 << 10
	d, ctx := newSQLite(t), t.Context()
	for i := range 3 {
		e := job{Name: fmt.Sprint("job-", i)}.Event(event.JobFailed)
		e.Data.Message = strings.Repeat("x", *store.MaxPageBytes)
		d.writeAs(e, event.StateFailing)
	}
	want(d, "the sizes of the first pages", []int{
		len(ok(d.Runs(ctx, all, store.Filter{}, store.Page{}))(d).Items),
		len(ok(d.Events(ctx, all, store.EventFilter{}, store.Page{}))(d).Items),
		len(ok(d.SeriesList(ctx, all, store.SeriesFilter{}, store.Page{}))(d).Items),
	}, []int{1, 1, 1})
	want(d, "the sizes of the lists", []int{
		len(d.runNames(all, store.Filter{})), len(d.eventIDs(all, store.EventFilter{})), len(d.seriesNames(all, store.SeriesFilter{})),
	}, []int{3, 3, 3})
}
