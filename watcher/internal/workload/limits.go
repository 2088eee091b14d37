package workload

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// maxMetadataBytes bounds the labels and annotations together, as JSON. With the limits on names and messages,
// it keeps an event without a cause under 64 KiB, even if JSON turns each byte of text into six.
const maxMetadataBytes = 36 << 10

// trimmer fills in a Job within the size limits, and marks it Truncated if something does not fit.
type trimmer struct{ *state.Job }

// pickLabels takes those that fit the budget, as nearly always all do.
func (j trimmer) pickLabels(from map[string]string, budget *int) state.Labels {
	size := 0
	for key, value := range from {
		size += pairSize(key, value)
	}
	if size > *budget {
		return state.LabelsOf(j.pick(from, slices.Sorted(maps.Keys(from)), budget))
	}
	*budget -= size
	return state.LabelsOf(from)
}

func pairSize(key, value string) int { return encodedSize(key) + encodedSize(value) + len("[,]") }

// pick copies the listed keys that fit the budget.
func (j trimmer) pick(from map[string]string, keys []string, budget *int) map[string]string {
	var picked map[string]string
	for _, key := range keys {
		value, present := from[key]
		if !present {
			continue
		}
		size := pairSize(key, value)
		if size > *budget {
			j.Truncated = true
			continue
		}
		if picked == nil {
			picked = map[string]string{}
		}
		picked[key] = value
		*budget -= size
	}
	return picked
}

// encodedSize is the length of text in JSON.
func encodedSize(text string) int {
	for i := range len(text) {
		if mayBeEscaped(text[i]) {
			encoded, _ := json.Marshal(text)
			return len(encoded)
		}
	}
	return len(text) + len(`""`)
}

func (j trimmer) clip(text string, limit int) string {
	j.Truncated = j.Truncated || len(text) > limit
	return clip.Bytes.Head(text, limit)
}

func mayBeEscaped(c byte) bool {
	return c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&'
}
