// Package paged is an ordered map that is saved in pages, so that a change to one value has few others saved again.
package paged

import (
	"cmp"
	"iter"
	"slices"

	"github.com/jobherald/jobherald/config/fair"
)

// Store maps keys to values, and hands each page of them out as a P. It is not safe for concurrent use.
//
// Each value has a size, in any unit. New keys fill the last page, so the order is that in which they were added.
type Store[K comparable, V, P any] struct {
	pageSize int
	freeze   func(iter.Seq2[K, V]) P

	entries map[K]*entry[K, V, P]
	pages   []*page[K, V, P]
	size    int
}

type entry[K comparable, V, P any] struct {
	key   K
	value V
	size  int
	page  *page[K, V, P]
}

type page[K comparable, V, P any] struct {
	entries []*entry[K, V, P]
	size    int
	frozen  *P // nil if the page has changed since it was last handed out
}

// New makes an empty store. freeze copies the values of a page into something that never changes.
func New[K comparable, V, P any](pageSize int, freeze func(iter.Seq2[K, V]) P) *Store[K, V, P] {
	return &Store[K, V, P]{pageSize: pageSize, freeze: freeze, entries: map[K]*entry[K, V, P]{}}
}

// Len counts the values.
func (s *Store[K, V, P]) Len() int { return len(s.entries) }

// Size is the sum of their sizes.
func (s *Store[K, V, P]) Size() int { return s.size }

// Get returns the zero value if the key is missing.
func (s *Store[K, V, P]) Get(key K) (value V, found bool) {
	if e := s.entries[key]; e != nil {
		return e.value, true
	}
	return value, false
}

// All yields the values in order. The store must not be changed meanwhile.
func (s *Store[K, V, P]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, p := range s.pages {
			for key, value := range p.all {
				if !yield(key, value) {
					return
				}
			}
		}
	}
}

// Values is All without the keys.
func (s *Store[K, V, P]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, value := range s.All() {
			if !yield(value) {
				return
			}
		}
	}
}

// Put adds or replaces a value. A key keeps its place, unless its page would grow to over twice the usual size.
func (s *Store[K, V, P]) Put(key K, value V, size int) {
	if e := s.entries[key]; e != nil {
		if growth := size - e.size; growth <= 0 || e.page.size+growth <= 2*s.pageSize {
			e.value, e.size = value, size
			e.page.resize(growth)
			s.size += growth
			return
		}
		s.Delete(key)
	}
	if len(s.pages) == 0 || s.pages[len(s.pages)-1].size+size > s.pageSize {
		s.StartPage()
	}
	e := &entry[K, V, P]{key: key, value: value, size: size}
	s.pages[len(s.pages)-1].add(e)
	s.entries[key] = e
	s.size += size
}

// Delete passes over a key that is missing.
func (s *Store[K, V, P]) Delete(key K) {
	e := s.entries[key]
	if e == nil {
		return
	}
	i := slices.Index(e.page.entries, e)
	e.page.entries = slices.Delete(e.page.entries, i, i+1)
	e.page.resize(-e.size)
	delete(s.entries, key)
	s.size -= e.size
}

// Shrink deletes values until their sizes add up to at most size. The namespace that holds most gives way,
// with its lowest rank first, and among equals the value that was added first.
func (s *Store[K, V, P]) Shrink(size int, describe func(V) (namespace string, rank int64)) {
	type candidate struct {
		*entry[K, V, P]
		namespace string
		rank      int64
		place     int
	}
	all := make([]candidate, 0, len(s.entries))
	for _, p := range s.pages {
		for _, e := range p.entries {
			namespace, rank := describe(e.value)
			all = append(all, candidate{e, namespace, rank, len(all)})
		}
	}
	weigh := func(c candidate) (string, int) { return c.namespace, c.size }
	compare := func(a, b candidate) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.place, b.place)) }
	for _, c := range fair.Victims(all, size, weigh, compare) {
		s.Delete(c.key)
	}
}

// StartPage puts the next new key on a new page. A store that is loaded page by page thereby hands out the pages that were saved.
func (s *Store[K, V, P]) StartPage() {
	s.pages = append(slices.DeleteFunc(s.pages, (*page[K, V, P]).isEmpty), &page[K, V, P]{})
}

// Pages returns all values for saving. A page is the same pointer for as long as it is unchanged.
func (s *Store[K, V, P]) Pages() (pages []*P) {
	s.compact()
	for _, p := range s.pages {
		if p.frozen == nil {
			p.frozen = new(s.freeze(p.all))
		}
		pages = append(pages, p.frozen)
	}
	return pages
}

// compact joins neighbours that fit in one page, so that scattered leftovers do not take a page each.
func (s *Store[K, V, P]) compact() {
	var kept []*page[K, V, P]
	for _, p := range s.pages {
		switch last := len(kept) - 1; {
		case p.isEmpty():
		case last >= 0 && kept[last].size+p.size <= s.pageSize:
			for _, e := range p.entries {
				kept[last].add(e)
			}
		default:
			kept = append(kept, p)
		}
	}
	s.pages = kept
}

func (p *page[K, V, P]) isEmpty() bool { return len(p.entries) == 0 }

func (p *page[K, V, P]) add(e *entry[K, V, P]) {
	e.page = p
	p.entries = append(p.entries, e)
	p.resize(e.size)
}

func (p *page[K, V, P]) resize(growth int) { p.size, p.frozen = p.size+growth, nil }

func (p *page[K, V, P]) all(yield func(K, V) bool) {
	for _, e := range p.entries {
		if !yield(e.key, e.value) {
			return
		}
	}
}
