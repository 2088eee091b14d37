package state

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
)

// Labels are those of a run, in one string, because a map of them took a third of the memory of a Job in flight.
// Each key and each value follows its length, in the order of the keys. They are stored as a JSON object.
type Labels string

// LabelsOf packs a map.
func LabelsOf(all map[string]string) Labels {
	packed := make([]byte, 0, 1024)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		for _, text := range [...]string{key, all[key]} {
			packed = append(binary.AppendUvarint(packed, uint64(len(text))), text...)
		}
	}
	return Labels(packed)
}

func (l Labels) all(yield func(key, value string) bool) {
	for l != "" {
		if !yield(l.next(), l.next()) {
			return
		}
	}
}

// next cuts off the first text.
func (l *Labels) next() string {
	rest := string(*l)
	size, start := binary.Uvarint([]byte(rest[:min(len(rest), binary.MaxVarintLen64)]))
	end := start + int(size) //nolint:gosec // it was the length of a string
	*l = Labels(rest[end:])
	return rest[start:end]
}

// Map returns nil if there are none.
func (l Labels) Map() map[string]string {
	if l == "" {
		return nil
	}
	return maps.Collect(l.all)
}

// Lookup is what a selector asks, with Get and Has.
func (l Labels) Lookup(key string) (value string, found bool) {
	for k, value := range l.all {
		if k == key {
			return value, true
		}
	}
	return "", false
}

// Get returns the empty string for a label that is missing.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// Has reports whether the label is there.
func (l Labels) Has(key string) bool {
	_, found := l.Lookup(key)
	return found
}

// MarshalJSON implements [json.Marshaler].
func (l Labels) MarshalJSON() ([]byte, error) { return json.Marshal(l.Map()) }

// UnmarshalJSON implements [json.Unmarshaler].
func (l *Labels) UnmarshalJSON(text []byte) error {
	var all map[string]string
	err := json.Unmarshal(text, &all)
	*l = LabelsOf(all)
	return err
}
