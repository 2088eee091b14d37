package queue

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAWaitingEventIsInMemoryOnceAndSmall(t *testing.T) {
	opts := Options{Log: slog.New(slog.DiscardHandler), Metrics: NewMetrics(), Encoder: &Encoder{}, Saves: &Saves{}, Changed: func() {}, Report: func(extension.Record) {}}
	a, b := New("a", nil, opts), New("b", nil, opts)
	for _, q := range []*Queue{a, b} {
		q.Restore(Saved{Status: &Status{Events: []event.Type{event.JobFailed}}})
	}
	for i := range eventsPerDictionary + 10 {
		job := &event.Job{Namespace: "billing", Name: fmt.Sprint("export-", i), Labels: map[string]string{"app.kubernetes.io/name": "export"}}
		e := event.New(fmt.Sprint("id-", i), event.JobFailed, time.Now(), event.Data{Job: job})
		want, err := json.Marshal(e)
		if err != nil {
			t.Fatal(err)
		}
		a.Add(Entry{Event: &e})
		b.Add(Entry{Event: &e})
		it, _ := a.backlog.items.Get(a.backlog.lastSeq)
		other, _ := b.backlog.items.Get(b.backlog.lastSeq)
		if got, err := it.Body.MarshalJSON(); err != nil || !bytes.Equal(got, want) || it.size() != len(want) {
			t.Fatalf("event %d is %s (%v), and counts as %d bytes", i, got, err, it.size())
		}
		if it.Body != other.Body || len(it.Body.data) > len(want)/2 {
			t.Fatalf("event %d is shared: %t, and takes %d of %d bytes", i, it.Body == other.Body, len(it.Body.data), len(want))
		}
	}
}

func TestACompressedBodyOfAnySizeComesBackWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		var c Encoder // whose dictionary is the first text
		for range 5 {
			var text []byte
			for size, words := 1+random.IntN(1<<random.IntN(18)), 1<<random.IntN(20); len(text) < size; {
				text = fmt.Appendf(text, `"%x",`, random.IntN(words))
			}
			if got, err := c.Compress(&event.Event{}, text).MarshalJSON(); err != nil || !bytes.Equal(got, text) {
				t.Fatalf("%d bytes came back as %d, or changed (%v)", len(text), len(got), err)
			}
		}
	}
}
