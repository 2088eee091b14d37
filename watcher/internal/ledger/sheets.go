package ledger

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/jobherald/jobherald/watcher/internal/detect"
)

// sheetSize trades the bytes that one change rewrites against the writes that changes all over a map take.
func sheetSize(records int) int { return max(500, records/12) }

// binder cuts the large maps of what is known into sheets, so that a commit encodes and writes only those that have changed.
// A key stays on its sheet and new ones go on the last, so the Jobs that come and go leave the long-lived ones alone.
type binder struct {
	roster   section[*detect.Entry]
	work     section[*detect.Work]
	finished section[detect.Finished]
	cronJobs section[detect.CronJob]
}

// bind moves the maps out of known, which must be a clone, and returns their sheets.
func (b *binder) bind(known *detect.Known) []encoding.BinaryMarshaler {
	sheets := slices.Concat(b.cronJobs.bind("cronJobs", known.CronJobs), b.roster.bind("roster", known.Roster),
		b.work.bind("work", known.Work), b.finished.bind("finished", known.Finished))
	known.Roster, known.Work, known.Finished, known.CronJobs = nil, nil, nil, nil
	return sheets
}

// read adds a saved sheet to known. It keeps the sheet's bounds, so that a new leader need not write it again.
func (b *binder) read(raw []byte, known *detect.Known) error {
	var sheet detect.Known
	if err := cmp.Or(json.Unmarshal(raw, &sheet), checkWhole(&sheet)); err != nil {
		return err
	}
	b.roster.add("roster", sheet.Roster, &known.Roster)
	b.work.add("work", sheet.Work, &known.Work)
	b.finished.add("finished", sheet.Finished, &known.Finished)
	b.cronJobs.add("cronJobs", sheet.CronJobs, &known.CronJobs)
	return nil
}

func checkWhole(known *detect.Known) error {
	isNull := func(entry *detect.Entry) bool { return entry == nil || entry.Job == nil }
	if slices.ContainsFunc(slices.Collect(maps.Values(known.Roster)), isNull) || slices.Contains(slices.Collect(maps.Values(known.Work)), nil) {
		return errors.New("a Job's record is null")
	}
	return nil
}

// sheet never changes. It encodes as a Known that has only part of one map.
type sheet[V comparable] struct {
	field  string
	keys   []string
	values []V
}

func (s *sheet[V]) MarshalBinary() ([]byte, error) {
	part := make(map[string]V, len(s.keys))
	for i, key := range s.keys {
		part[key] = s.values[i]
	}
	return json.Marshal(map[string]map[string]V{s.field: part})
}

// section is the sheets of one map.
type section[V comparable] []*sheet[V]

func (s *section[V]) add(field string, part map[string]V, whole *map[string]V) {
	if len(part) == 0 {
		return
	}
	if *whole == nil {
		*whole = map[string]V{}
	}
	added := &sheet[V]{field: field}
	for key, value := range part {
		added.keys, added.values, (*whole)[key] = append(added.keys, key), append(added.values, value), value
	}
	*s = append(*s, added)
}

// bind brings the sheets up to date with present, which it uses up.
func (s *section[V]) bind(field string, present map[string]V) []encoding.BinaryMarshaler {
	var next section[V]
	size := sheetSize(len(present))
	for _, old := range *s {
		next.append(old.updated(present), size)
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(present)), size) {
		added := &sheet[V]{field: field, keys: slices.Clone(keys)}
		for _, key := range keys {
			added.values = append(added.values, present[key])
		}
		next.append(added, size)
	}
	*s = next
	sheets := make([]encoding.BinaryMarshaler, len(next))
	for i := range next {
		sheets[i] = next[i]
	}
	return sheets
}

// append joins neighbours that fit on one sheet, so that scattered leftovers do not take one each.
func (s *section[V]) append(added *sheet[V], size int) {
	switch last := len(*s) - 1; {
	case len(added.keys) == 0:
	case last >= 0 && len((*s)[last].keys)+len(added.keys) <= size:
		before := (*s)[last]
		(*s)[last] = &sheet[V]{added.field, slices.Concat(before.keys, added.keys), slices.Concat(before.values, added.values)}
	default:
		*s = append(*s, added)
	}
}

// updated takes the sheet's keys out of present. It returns the sheet itself if nothing on it has changed.
func (s *sheet[V]) updated(present map[string]V) *sheet[V] {
	next := s
	for i, key := range s.keys {
		value, found := present[key]
		delete(present, key)
		if next == s && (!found || value != s.values[i]) {
			next = &sheet[V]{s.field, slices.Clone(s.keys[:i]), slices.Clone(s.values[:i])}
		}
		if next != s && found {
			next.keys, next.values = append(next.keys, key), append(next.values, value)
		}
	}
	return next
}
