package ledger

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
)

// bitset grows as bits are set.
type bitset []byte

func (b bitset) has(i int) bool { return i/8 < len(b) && b[i/8]&(1<<(i%8)) != 0 }

func (b *bitset) set(i int) {
	*b = append(*b, make([]byte, max(i/8+1-len(*b), 0))...)
	(*b)[i/8] |= 1 << (i % 8)
}

// shard is some records of one map. It is stored once, as a State that has only those.
// A record that changes or goes after that is marked as outdated, by its place in the stored JSON.
type shard[V comparable] struct {
	field    string
	keys     []string
	values   []V
	outdated bitset
	live     int
}

func (s *shard[V]) add(key string, value V) {
	s.keys, s.values, s.live = append(s.keys, key), append(s.values, value), s.live+1
}

func (s *shard[V]) markOutdated(i int) {
	s.keys[i], s.values[i], s.live = "", *new(V), s.live-1
	s.outdated.set(i)
}

func (s *shard[V]) outdatedRecords() bitset { return s.outdated }

// join returns a new shard with the live records of others.
func join[V comparable](others ...*shard[V]) *shard[V] {
	count := 0
	for _, s := range others {
		count += s.live
	}
	joined := &shard[V]{field: others[0].field, keys: make([]string, 0, count), values: make([]V, 0, count)}
	for _, s := range others {
		for i, key := range s.keys {
			if !s.outdated.has(i) {
				joined.add(key, s.values[i])
			}
		}
	}
	return joined
}

// encode is for a shard with no outdated record. It writes one record at a time, because a shard's JSON can take megabytes.
func (s *shard[V]) encode(w io.Writer) error {
	encoder, before := json.NewEncoder(w), `{"`+s.field+`":{`
	for i, key := range s.keys {
		name, _ := json.Marshal(key)
		if _, err := fmt.Fprintf(w, "%s%s:", before, name); err != nil {
			return err
		}
		if err := encoder.Encode(s.values[i]); err != nil {
			return err
		}
		before = ","
	}
	_, err := io.WriteString(w, "}}")
	return err
}

// decode reads the map that comes next, and hands each live record to adopt.
func (s *shard[V]) decode(decoder *json.Decoder, outdated bitset, isNull func(V) bool) error {
	err := eachField(decoder, func(key string) error {
		var value V
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		s.add(key, value)
		if i := len(s.keys) - 1; outdated.has(i) {
			s.markOutdated(i)
		} else if isNull != nil && isNull(value) {
			return errNullRecord
		}
		return nil
	})
	s.keys, s.values = slices.Clone(s.keys), slices.Clone(s.values) // without the spare room
	return err
}

// eachField calls read for each key of the JSON object that comes next. That must decode the key's value.
func eachField(decoder *json.Decoder, read func(key string) error) error {
	token, err := decoder.Token()
	if err != nil {
		return err
	} else if token != json.Delim('{') {
		return fmt.Errorf("%v stands in place of an object", token)
	}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		if err := read(key); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
