package paged

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func keysOf(entries iter.Seq2[int, string]) (keys []int) {
	for key := range entries {
		keys = append(keys, key)
	}
	return keys
}

// filled has the keys from 0 to count-1, three to a page.
func filled(count int) *Store[int, string, []int] {
	s := New(3, keysOf)
	for key := range count {
		s.Put(key, "", 1)
	}
	return s
}

func TestOnlyThePagesThatChangeAreNew(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Store[int, string, []int])
		want   string // the new pages have a star
	}{
		"nothing":             {func(s *Store[int, string, []int]) { s.Delete(99) }, "[0 1 2][3 4 5][6 7]"},
		"new keys":            {func(s *Store[int, string, []int]) { s.Put(8, "", 1); s.Put(9, "", 1) }, "[0 1 2][3 4 5][6 7 8]*[9]*"},
		"a value that grows":  {func(s *Store[int, string, []int]) { s.Put(4, "", 4) }, "[0 1 2][3 4 5]*[6 7]"},
		"one that outgrows":   {func(s *Store[int, string, []int]) { s.Put(4, "", 5) }, "[0 1 2][3 5]*[6 7][4]*"},
		"a page that empties": {func(s *Store[int, string, []int]) { s.Delete(0); s.Delete(1); s.Delete(2) }, "[3 4 5][6 7]"},
		"leftovers":           {func(s *Store[int, string, []int]) { s.Delete(3); s.Delete(5) }, "[0 1 2][4 6 7]*"},
		"a page break":        {func(s *Store[int, string, []int]) { s.StartPage(); s.Put(8, "", 1); s.Put(9, "", 1) }, "[0 1 2][3 4 5][6 7][8 9]*"},
	} {
		s, got := filled(8), ""
		before := s.Pages()
		c.change(s)
		for _, page := range s.Pages() {
			got += fmt.Sprint(*page)
			if !slices.Contains(before, page) {
				got += "*"
			}
		}
		if got != c.want {
			t.Errorf("after %s the pages are %s, want %s", name, got, c.want)
		}
	}
}

func TestUnderRandomChangesItAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	s, want := New(20, maps.Collect[int, int]), map[int]int{}
	for range 2000 {
		key, size := random.IntN(50), random.IntN(30)
		if random.IntN(3) == 0 {
			s.Delete(key)
			delete(want, key)
		} else {
			s.Put(key, size, size)
			want[key] = size
		}
		saved, total := map[int]int{}, 0
		for _, page := range s.Pages() {
			maps.Copy(saved, *page)
		}
		for _, size := range want {
			total += size
		}
		if got, _ := s.Get(key); got != want[key] || s.Len() != len(want) || s.Size() != total {
			t.Fatalf("it has %d under %d, and %d values of size %d; want %v", got, key, s.Len(), s.Size(), want)
		}
		if !maps.Equal(saved, want) || !maps.Equal(maps.Collect(s.All()), want) {
			t.Fatalf("it saves %v, want %v", saved, want)
		}
	}
}
