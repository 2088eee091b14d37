package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// smallShard is the most records that a shard may have to be written again for any change.
const smallShard = 100

// shardSize trades the bytes that one rewrite takes against the number of parts in the head.
func shardSize(records int) int { return max(5*smallShard, records/12) }

// anyShard is a shard of any kind of record.
type anyShard interface {
	encodable
	outdatedRecords() bitset
}

// shardSet cuts the large maps of the state into shards, so that what a commit writes follows what has changed.
// New records go on the last shard, so the Jobs that come and go leave the long-lived ones alone.
type shardSet []interface {
	name() string
	// update moves its map out of saved, which must be a clone.
	update(saved *state.State)
	// list first replaces the shards that could not be stored as they are.
	list(isStored func(encodable) bool) []anyShard
	// decode changes nothing, so that shards can be read side by side.
	decode(decoder *json.Decoder, outdated bitset) (decodedShard, error)
}

// decodedShard has yet to be added to the state and the set.
type decodedShard struct {
	anyShard
	addTo func(*state.State)
}

var errNullRecord = errors.New("a record is null, or lacks its Job or its event")

func newShardSet() shardSet {
	return shardSet{
		&shardedMap[state.CronJob]{field: "cronJobs", in: func(s *state.State) *map[string]state.CronJob { return &s.CronJobs }},
		&shardedMap[state.Series]{field: "series", in: func(s *state.State) *map[string]state.Series { return &s.Series }},
		&shardedMap[*state.TrackedJob]{field: "roster", in: func(s *state.State) *map[string]*state.TrackedJob { return &s.Jobs }, isNull: isNullJob},
		&shardedMap[*state.PodSummary]{field: "work", in: func(s *state.State) *map[string]*state.PodSummary { return &s.Pods }, isNull: isNullSummary},
		&shardedMap[state.Finished]{field: "finished", in: func(s *state.State) *map[string]state.Finished { return &s.Finished }},
		&shardedMap[*state.Alert]{field: "alerts", in: func(s *state.State) *map[string]*state.Alert { return &s.Alerts }, isNull: isNullAlert, shrink: (*state.Alert).ShareText},
	}
}

func isNullJob(entry *state.TrackedJob) bool { return entry == nil || entry.Job == nil }

func isNullSummary(summary *state.PodSummary) bool { return summary == nil }

func isNullAlert(alert *state.Alert) bool {
	lacksEvent := func(c event.Condition) bool { return c.Event == nil || c.Event.Data.Series == nil }
	return alert == nil || slices.ContainsFunc(alert.Conditions, lacksEvent) || alert.Steady != nil && alert.Steady.Event == nil
}

func (b shardSet) update(saved *state.State) {
	for _, m := range b {
		m.update(saved)
	}
}

func (b shardSet) list(isStored func(encodable) bool) (shards []anyShard) {
	for _, m := range b {
		shards = append(shards, m.list(isStored)...)
	}
	return shards
}

// decode reads a stored shard, which has records of one kind.
func (b shardSet) decode(stored io.Reader, outdated bitset) (read decodedShard, err error) {
	decoder := json.NewDecoder(stored)
	err = eachField(decoder, func(field string) (err error) {
		for _, m := range b {
			if m.name() == field && read.anyShard == nil {
				read, err = m.decode(decoder, outdated)
				return err
			}
		}
		return fmt.Errorf("it has the unexpected key %.40q", field)
	})
	if err == nil && read.anyShard == nil {
		err = errors.New("it is empty")
	}
	return read, err
}

// shardedMap is the shards of one map, oldest first.
type shardedMap[V comparable] struct {
	field string
	in    func(*state.State) *map[string]V
	// isNull, if set, finds a record that no leader writes, and that the rules could not read.
	isNull func(V) bool
	// shrink, if set, saves memory in a record that has just been decoded.
	shrink func(V)
	shards []*shard[V]
}

func (m *shardedMap[V]) name() string { return m.field }

func (m *shardedMap[V]) decode(decoder *json.Decoder, outdated bitset) (decodedShard, error) {
	s := &shard[V]{field: m.field}
	err := s.decode(decoder, outdated, m.isNull)
	for i, value := range s.values {
		if err == nil && m.shrink != nil && !s.outdated.has(i) {
			m.shrink(value)
		}
	}
	return decodedShard{s, func(saved *state.State) {
		whole := m.in(saved)
		if *whole == nil {
			*whole = map[string]V{}
		}
		for i, key := range s.keys {
			if !s.outdated.has(i) {
				(*whole)[key] = s.values[i]
			}
		}
		m.shards = append(m.shards, s)
	}}, err
}

func (m *shardedMap[V]) update(saved *state.State) {
	present := *m.in(saved)
	*m.in(saved) = nil
	size := shardSize(len(present))
	for i, s := range m.shards {
		m.shards[i] = s.updated(present)
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(present)), size) {
		added := &shard[V]{field: m.field, keys: make([]string, 0, len(keys)), values: make([]V, 0, len(keys))}
		for _, key := range keys {
			added.add(key, present[key])
		}
		m.shards = append(m.shards, added)
	}
	m.compact(size)
}

// updated takes out of present the records that the result holds. A small shard that has changed is replaced.
// A large one only has its changed records marked, and leaves them for a new shard.
func (s *shard[V]) updated(present map[string]V) *shard[V] {
	isSmall, hasChanged := len(s.keys) <= smallShard, false
	for i, key := range s.keys {
		value, found := present[key]
		canStay := isSmall || value == s.values[i]
		switch {
		case s.outdated.has(i):
		case found && canStay:
			s.values[i], hasChanged = value, hasChanged || value != s.values[i]
			delete(present, key)
		default:
			s.markOutdated(i)
			hasChanged = true
		}
	}
	if isSmall && hasChanged {
		return join(s)
	}
	return s
}

// compact rewrites the shards that are mostly outdated, and joins neighbours, so that leftovers do not take a part each.
// Changes all over a map make its shards due at the same time, so one commit rewrites only about one large shard.
func (m *shardedMap[V]) compact(size int) {
	var kept []*shard[V]
	allowance := size
	for _, s := range m.shards {
		last := len(kept) - 1
		fitsWithLast := func(limit int) bool { return last >= 0 && kept[last].live+s.live <= limit }
		// Only one of a like size may join a large shard, which bounds how often a record is written.
		mayJoinLarge := fitsWithLast(size) && kept[last].live <= 2*s.live
		isMostlyOutdated := 2*s.live < len(s.keys)
		switch {
		case s.live == 0:
		case fitsWithLast(smallShard):
			kept[last] = join(kept[last], s)
		case mayJoinLarge && allowance > 0:
			kept[last] = join(kept[last], s)
			allowance -= kept[last].live
		case isMostlyOutdated && allowance > 0:
			kept, allowance = append(kept, join(s)), allowance-len(s.keys)
		default:
			kept = append(kept, s)
		}
	}
	m.shards = kept
}

func (m *shardedMap[V]) list(isStored func(encodable) bool) (shards []anyShard) {
	for i, s := range m.shards {
		if s.live < len(s.keys) && !isStored(s) {
			m.shards[i] = join(s)
		}
		shards = append(shards, m.shards[i])
	}
	return shards
}
