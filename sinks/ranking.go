package sinks

import (
	"container/heap"
	"slices"
)

// ranking is a heap that a member can leave at any time. A member leaves before its place in the order changes.
type ranking[T any] struct {
	before func(a, b *T) bool
	seats  []*seat[T]
}

// seat is a member's place in at most one ranking.
type seat[T any] struct {
	member *T
	in     *ranking[T]
	index  int
}

func (s *seat[T]) join(r *ranking[T]) { heap.Push(r, s) }

func (s *seat[T]) leave() {
	if s.in != nil {
		heap.Remove(s.in, s.index)
	}
}

func (r *ranking[T]) first() *T {
	if len(r.seats) == 0 {
		return nil
	}
	return r.seats[0].member
}

func (r *ranking[T]) Len() int { return len(r.seats) }

func (r *ranking[T]) Less(i, j int) bool { return r.before(r.seats[i].member, r.seats[j].member) }

func (r *ranking[T]) Swap(i, j int) {
	r.seats[i], r.seats[j] = r.seats[j], r.seats[i]
	r.seats[i].index, r.seats[j].index = i, j
}

func (r *ranking[T]) Push(x any) {
	s, _ := x.(*seat[T])
	s.in, s.index = r, len(r.seats)
	r.seats = append(r.seats, s)
}

func (r *ranking[T]) Pop() any {
	last := len(r.seats) - 1
	s := r.seats[last]
	s.in = nil
	r.seats = slices.Delete(r.seats, last, last+1)
	return s
}
