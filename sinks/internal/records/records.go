package queue

import (
	"cmp"
	"encoding"
	"maps"
	"slices"
	"sync"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

// At most 50,000 records wait for one recorder.
const (
	recordsPerPage = 500
	maxRecordPages = 100
)

// records are those that a recorder has yet to take, the latest for each event and sink. They are saved with its backlog.
type records struct {
	added chan struct{}

	mu    sync.Mutex
	pages []*recordPage
}

type recordPage struct {
	byKey    map[extension.RecordKey]extension.Record
	snapshot *savedPage // nil if the page has changed since it was last handed out
}

// add returns how many records it has dropped to make room.
func (rs *records) add(r extension.Record) (dropped int) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	p := rs.pageFor(r.RecordKey)
	// As in the database, a reminder does not hide the first delivery.
	if p.byKey[r.RecordKey].State != extension.Delivered {
		p.byKey[r.RecordKey], p.snapshot = r, nil
	}
	if len(rs.pages) > maxRecordPages {
		dropped, rs.pages = len(rs.pages[0].byKey), slices.Delete(rs.pages, 0, 1)
	}
	select {
	case rs.added <- struct{}{}:
	default:
	}
	return dropped
}

func (rs *records) pageFor(key extension.RecordKey) *recordPage {
	for _, p := range slices.Backward(rs.pages) {
		if _, found := p.byKey[key]; found {
			return p
		}
	}
	if len(rs.pages) == 0 || len(rs.pages[len(rs.pages)-1].byKey) >= recordsPerPage {
		rs.pages = append(rs.pages, &recordPage{byKey: map[extension.RecordKey]extension.Record{}})
	}
	return rs.pages[len(rs.pages)-1]
}

// oldest returns the first page, and whether others follow.
func (rs *records) oldest() (page []extension.Record, more bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.pages) == 0 {
		return nil, false
	}
	return rs.pages[0].sorted(), len(rs.pages) > 1
}

// remove takes what oldest returned, and keeps each record that has changed since.
func (rs *records) remove(written []extension.Record) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.pages) == 0 {
		return
	}
	p := rs.pages[0]
	for _, r := range written {
		if p.byKey[r.RecordKey] == r {
			delete(p.byKey, r.RecordKey)
			p.snapshot = nil
		}
	}
	// What is left goes to the end, so that records which keep changing hold up no others.
	rs.pages = slices.Delete(rs.pages, 0, 1)
	if len(p.byKey) > 0 {
		rs.pages = append(rs.pages, p)
	}
}

func (p *recordPage) sorted() []extension.Record {
	return slices.SortedFunc(maps.Values(p.byKey), func(a, b extension.Record) int {
		return cmp.Or(cmp.Compare(a.EventID, b.EventID), cmp.Compare(a.Sink, b.Sink))
	})
}

func (rs *records) snapshot(sink string) (snapshot []encoding.BinaryMarshaler) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, p := range rs.pages {
		if p.snapshot == nil {
			p.snapshot = &savedPage{Sink: sink, Records: p.sorted()}
		}
		snapshot = append(snapshot, p.snapshot)
	}
	return snapshot
}

func (rs *records) restore(saved []extension.Record) {
	rs.mu.Lock()
	rs.pages = nil
	rs.mu.Unlock()
	for _, r := range saved {
		rs.add(r)
	}
}
