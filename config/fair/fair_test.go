package fair_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/config/fair"
)

type item struct {
	namespace   string
	order, size int
}

func TestTheLargestHolderGivesWay(t *testing.T) {
	for name, c := range map[string]struct {
		items  []item
		target int
		want   string
	}{
		"all fit":                            {[]item{{"a", 1, 1}, {"a", 2, 1}}, 2, ""},
		"the oldest of all is another's":     {[]item{{"quiet", 1, 1}, {"a", 4, 1}, {"a", 2, 1}, {"a", 3, 1}}, 2, "a2 a3"},
		"size counts, and not the number":    {[]item{{"a", 1, 1}, {"a", 2, 1}, {"a", 3, 1}, {"big", 4, 9}}, 11, "big4"},
		"the largest changes on the way":     {[]item{{"a", 1, 2}, {"a", 2, 2}, {"a", 3, 2}, {"b", 4, 3}, {"b", 5, 2}}, 4, "a1 b4 a2"},
		"the order decides between equals":   {[]item{{"a", 3, 1}, {"b", 1, 1}, {"c", 2, 1}}, 1, "b1 c2"},
		"a target below zero takes them all": {[]item{{"a", 1, 1}, {"b", 2, 0}}, -1, "a1 b2"},
	} {
		var got []string
		weigh, compare := func(i item) (string, int) { return i.namespace, i.size }, func(a, b item) int { return cmp.Compare(a.order, b.order) }
		for _, victim := range fair.Victims(slices.Clone(c.items), c.target, weigh, compare) {
			got = append(got, fmt.Sprint(victim.namespace, victim.order))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
