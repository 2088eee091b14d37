package status

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/jobherald/jobherald/config/fair"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// What the records may take. The limits protect etcd.
const (
	maxRecords = 16_000
	maxBytes   = 40 << 20
	// At the limit, this much room is made at once.
	evictedBytes = maxBytes / 100
)

// usage is in bytes of JSON. A small record counts as its share of maxBytes, so that one limit stands for both.
type usage struct {
	total       int
	byNamespace map[string]int
}

func sizeOf(record *state.Alert) int {
	encoded, _ := json.Marshal(record) // its times have passed through the API server, or been checked
	return max(len(encoded), maxBytes/maxRecords)
}

func (u *usage) count(record *state.Alert, sign int) {
	if record.Size == 0 {
		record.Size = sizeOf(record)
	}
	u.total += sign * record.Size
	u.byNamespace[record.Namespace] += sign * record.Size
	if u.byNamespace[record.Namespace] == 0 {
		delete(u.byNamespace, record.Namespace)
	}
}

// hasRoomFor is false for a namespace that has lately had to give way, or each of its alerts that opened again would end another.
func (u *usage) hasRoomFor(namespace string) bool {
	isFull := u.total > maxBytes-2*evictedBytes
	return !isFull || u.byNamespace[namespace]*len(u.byNamespace) < u.total/2
}

// evict begins the end of the records that exceed the limit, and returns how many of them are open alerts.
// The namespace that holds most gives way: first with what it only remembers, and then with the alerts that are least likely to be cured.
func (b *Board) evict() (alerts int) {
	if b.total <= maxBytes {
		return 0
	}
	rank := func(record *state.Alert) time.Duration {
		switch {
		case record.IsOpen():
			return keepAfter(record.Conditions[0].Event)
		case len(record.Dismissed) > 0: // without it, what has been resolved would open again
			return keepWatched
		}
		return 0
	}
	all := b.sorted(func(*state.Alert) bool { return true })
	weigh := func(record *state.Alert) (string, int) { return record.Namespace, record.Size }
	for _, record := range fair.Victims(all, maxBytes-evictedBytes, weigh, func(a, b *state.Alert) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), byAge(a, b)) }) {
		s := b.step(record.Key())
		s.end(Ending{event.EndedEvicted, "its namespace has too many alerts"})
		s.isEvicted = true
		if record.IsOpen() {
			alerts++
		}
	}
	return alerts
}
