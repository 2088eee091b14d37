package dispatch_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/watcher/event"
)

func FuzzRestore(f *testing.F) {
	seed := newHarness(f, "name: a", "name: removed")
	seed.accept("a", event.JobStarted, event.JobFailed)
	pages := seed.saved()
	f.Add(pages[0], pages[1])
	f.Add(pages[3], []byte(`{"sink":"a","events":[{"deadFor":"x","event":{"id":"1"}}]}`))
	f.Add(pages[1], pages[1][:len(pages[1])/2])
	f.Add(pages[1], []byte(`{"sink":"a","events":[{"event":{}}]}`))
	f.Add([]byte(`{}`), pages[1])
	f.Add([]byte(`{"sink":"a","notes":{"k":{"value":{"a":1},"until":"2100-01-01T00:00:00Z"}}}`), pages[1])
	f.Add(pages[2], []byte(`{"sink":"removed","events":[{"held":true,"event":{"id":"1"}}]}`))
	f.Add(pages[0], []byte(`{"sink":"a","events":[{"held":true,"event":{"id":"1","type":"jobherald.job.failed"}}]}`))
	f.Add(pages[1], []byte(`{"sink":"a","standing":{"lastSuccessAt":"2000-01-01T00:00:00+24:00"}}`))
	// In UTC this time is in the year 10000, which JSON cannot hold.
	f.Add(pages[0], []byte(`{"sink":"a","events":[{"queuedAt":"9999-12-31T23:00:00-05:00","event":{"id":"1"}}]}`))

	h := newHarness(f, "name: a")
	f.Fuzz(func(t *testing.T, first, second []byte) {
		testkit.Must(t, h.RestoreFrom(rawPages(pages[:2]...)))
		before := testkit.Saved(t, h.Dispatcher)

		input := [][]byte{first, second}
		err := h.RestoreFrom(rawPages(input...))
		saved := testkit.Saved(t, h.Dispatcher)
		if err != nil {
			if !slices.EqualFunc(saved, before, bytes.Equal) {
				t.Fatalf("the error %q changed the backlog to:\n%s", err, saved)
			}
			return
		}
		got, _ := eventIDs(t, saved)
		want, anyHeld := eventIDs(t, input)
		// Events that were held for a removed sink have yet to pass its filters.
		if !anyHeld && !slices.Equal(got, want) {
			t.Fatalf("the events %q were saved as %q", want, got)
		}
		testkit.Must(t, h.RestoreFrom(rawPages(saved...)))
		if again := testkit.Saved(t, h.Dispatcher); !slices.EqualFunc(again, saved, bytes.Equal) {
			t.Fatalf("these pages:\n%s\nwere saved again as:\n%s", saved, again)
		}
	})
}

// eventIDs reads the pages without the dispatcher's help, and returns "SINK/ID" for each event, sorted.
func eventIDs(t *testing.T, pages [][]byte) (ids []string, anyHeld bool) {
	t.Helper()
	for _, data := range pages {
		var page struct {
			Sink   string
			Events []struct {
				Event json.RawMessage
				Held  bool
			}
		}
		testkit.Must(t, json.Unmarshal(data, &page))
		for _, saved := range page.Events {
			var e event.Event
			testkit.Must(t, json.Unmarshal(saved.Event, &e))
			ids, anyHeld = append(ids, page.Sink+"/"+e.ID), anyHeld || saved.Held
		}
	}
	slices.Sort(ids)
	return ids, anyHeld
}
