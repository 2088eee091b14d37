package queue

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAWaitingEventIsHeldOnceAndSmallAlsoAfterARestore(t *testing.T) {
	var shared Shared
	var queues []*Queue
	for _, name := range []string{"a", "b"} {
		q := New(name, nil, slog.New(slog.DiscardHandler), NewMetrics(), &shared)
		q.status.HeldUntil = time.Now().Add(time.Hour)
		queues = append(queues, q)
	}
	var texts [][]byte
	for i := range eventsPerDictionary + 10 {
		job := &event.Job{Namespace: "billing", Name: fmt.Sprint("export-", i), Labels: map[string]string{"app.kubernetes.io/name": "export"}}
		e := event.New(fmt.Sprint("id-", i), event.JobFailed, time.Now(), event.Data{Job: job})
		text, err := json.Marshal(e)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, text)
		for _, q := range queues {
			q.Add(Entry{Envelope: extension.Envelope{Event: e}, Body: bytes.Clone(text)})
		}
	}
	check := func(when string) {
		all := func(*item) bool { return true }
		a, b := queues[0].backlog.filter(all), queues[1].backlog.filter(all)
		for i, want := range texts {
			if got, err := a[i].MarshalJSON(); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%s, event %d is %s (%v)", when, i, got, err)
			}
			if it := a[i]; it.id != fmt.Sprint("id-", i) || it.eventType != event.JobFailed || it.subject != fmt.Sprint("billing/export-", i) || it.size() != len(want) {
				t.Fatalf("%s, event %d is known as %s, a %s of %s, with %d bytes", when, i, it.id, it.eventType, it.subject, it.size())
			}
			if a[i].body != b[i].body || len(a[i].data) > len(want)/2 {
				t.Fatalf("%s, event %d is shared: %t, and takes %d of %d bytes", when, i, a[i].body == b[i].body, len(a[i].data), len(want))
			}
		}
	}
	check("as queued")

	var pages []encoding.BinaryMarshaler
	for _, q := range queues {
		pages = append(pages, q.Pages()...)
	}
	saved, err := DecodePages(pages)
	if err != nil {
		t.Fatal(err)
	}
	for _, q := range queues {
		q.Restore(saved[q.name])
	}
	check("after a restore")
}

func TestACompressedBodyOfAnySizeComesBackWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		var c compressor // whose dictionary is the first text
		for range 5 {
			var text []byte
			for size, words := 1+random.IntN(1<<random.IntN(18)), 1<<random.IntN(20); len(text) < size; {
				text = fmt.Appendf(text, `"%x",`, random.IntN(words))
			}
			if got, err := c.compress(&event.Event{}, text).MarshalJSON(); err != nil || !bytes.Equal(got, text) {
				t.Fatalf("%d bytes came back as %d, or changed (%v)", len(text), len(got), err)
			}
		}
	}
}
