package store_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestATailHasNoGapWhileReplicasStartAndWriteTogether(t *testing.T) {
	onBothBlank(t, func(d db) {
		const writers, each = 3, 10
		var running sync.WaitGroup
		for w := range writers {
			replica := d.another()
			running.Go(func() {
				for i := range each {
					e := job{Cluster: fmt.Sprint("cluster-", w), Name: fmt.Sprint("job-", i)}.Event(event.JobFailed)
					if err := replica.Write(d.Context(), []event.Event{e, job{UID: "shared"}.Event(event.JobFailed)}); err != nil {
						d.Error(err)
					}
				}
			})
		}
		written := make(chan struct{})
		go func() { running.Wait(); close(written) }()
		var seen []string
		var cursor store.Cursor
		for wake, isLast := d.Subscribe(d.Context(), all, ""), false; !isLast; {
			select {
			case <-wake:
			case <-written:
				isLast = true
			}
			var ids []string
			ids, cursor = d.tail(all, store.EventFilter{}, cursor)
			seen = append(seen, ids...)
		}
		stored, _ := d.another().tail(all, store.EventFilter{}, "")
		want(d, "what the tail gave", seen, stored)
		want(d, "the number of events", len(slices.Compact(slices.Sorted(slices.Values(seen)))), writers*each+1)
	})
}

func TestATailStartsAtTheFirstStoredEventOfItsTime(t *testing.T) {
	onBoth(t, func(d db) {
		for _, at := range []int{10, 40, 20, 30} { // a cluster's backlog can come late
			d.write(job{UID: fmt.Sprint(at), CreatedAt: minute(at)}.Event(event.JobStarted))
		}
		for since, count := range map[time.Time]int{minute(10): 4, minute(30): 3, minute(41): 0, {}: 0} {
			ids, _ := d.tail(all, store.EventFilter{}, ok(d.Start(d.Context(), since))(d))
			want(d, "the events after the start for "+since.String(), len(ids), count)
		}
	})
}

func TestOnlyThoseWhomAnEventConcernsAreWoken(t *testing.T) {
	onBoth(t, func(d db) {
		d.must(d.Ping(d.Context()))
		first := d.Subscribe(d.Context(), all, "")
		<-first // as polling begins
		mine, otherJob := d.Subscribe(d.Context(), all, "a"), d.Subscribe(d.Context(), all, "b")
		otherNamespace := d.Subscribe(d.Context(), store.Scope{Namespaces: []string{"shop"}}, "")
		for _, eventType := range []event.Type{event.JobStarted, event.JobFailed} { // the second shows that the first round is over
			d.another().write(job{UID: "a"}.Event(eventType))
			<-mine
		}
		want(d, "the signals", []int{len(first), len(otherJob), len(otherNamespace)}, []int{1, 0, 0})
	})
}

func TestACursorSaysNothingAndOpensOnlyItsOwnList(t *testing.T) {
	onBoth(t, func(d db) {
		before, again := ok(d.Start(d.Context(), time.Time{}))(d), ok(d.Start(d.Context(), time.Time{}))(d)
		d.write(seriesEvents("backup", "failed failed failed failed failed failed failed failed failed failed failed")...)
		after := ok(d.Start(d.Context(), time.Time{}))(d)
		want(d, "it differs each time, at one length", before != again && len(before) == len(after), true)
		ids, _ := d.another().tail(all, store.EventFilter{}, before)
		want(d, "the events that another replica finds after it", len(ids), 11)

		_, err := d.Runs(d.Context(), all, store.Filter{}, store.Page{Cursor: after})
		want(d, "the list of runs refuses it", errors.Is(err, store.ErrBadCursor), true)
		foreign := ok(newSQLite(d.T).Start(d.Context(), time.Time{}))(d)
		for _, bad := range []store.Cursor{"7", "%", after[1:], foreign, ok(d.Runs(d.Context(), all, store.Filter{}, store.Page{Limit: 1}))(d).Next} {
			_, err := d.EventsAfter(d.Context(), all, store.EventFilter{}, bad, 1)
			want(d, string(bad)+" is refused", errors.Is(err, store.ErrBadCursor), true)
		}
	})
}
