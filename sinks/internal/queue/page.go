package queue

import (
	"encoding"
	"slices"
)

// A large backlog changes only at its ends. Cut into pages, most of it need not be saved again.
const maxPageBytes = 512 << 10

type page struct {
	items    []*item
	bytes    int
	snapshot *savedPage // nil if the page has changed since it was last handed out
}

type pages []*page

func (ps *pages) add(it *item) {
	if len(*ps) == 0 || (*ps)[len(*ps)-1].bytes+it.size() > maxPageBytes {
		ps.compact()
		*ps = append(*ps, &page{})
	}
	(*ps)[len(*ps)-1].add(it)
}

func (p *page) add(it *item) {
	it.page = p
	p.items = append(p.items, it)
	p.bytes += it.size()
	p.snapshot = nil
}

func (p *page) remove(it *item) {
	i, _ := slices.BinarySearchFunc(p.items, it, bySeq)
	p.items = slices.Delete(p.items, i, i+1)
	p.bytes -= it.size()
	p.snapshot = nil
}

// compact joins neighbours that fit in one page, so that scattered leftovers do not take a page each.
func (ps *pages) compact() {
	var kept pages
	for _, p := range *ps {
		switch last := len(kept) - 1; {
		case len(p.items) == 0:
		case last >= 0 && kept[last].bytes+p.bytes <= maxPageBytes:
			for _, it := range p.items {
				kept[last].add(it)
			}
		default:
			kept = append(kept, p)
		}
	}
	*ps = kept
}

func (ps *pages) snapshot(sink string) []encoding.BinaryMarshaler {
	ps.compact()
	var snapshot []encoding.BinaryMarshaler
	for _, p := range *ps {
		if p.snapshot == nil {
			p.snapshot = &savedPage{Sink: sink, Events: make([]savedEvent, 0, len(p.items))}
			for _, it := range p.items {
				p.snapshot.Events = append(p.snapshot.Events, savedEvent{
					QueuedAt: it.queuedAt.UTC(), DeadReason: it.deadReason, DeadAt: it.deadAt,
					Hints: it.hints, Alert: it.alert, FollowUp: it.followUp, Held: it.held, Event: it.body,
				})
			}
		}
		snapshot = append(snapshot, p.snapshot)
	}
	return snapshot
}
