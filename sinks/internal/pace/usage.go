package pace

import (
	"encoding/json"
	"path"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

// gap is the least time between two posts to one destination.
const gap = 500 * time.Millisecond

// usage is what one destination has lately been sent. It is part of the saved state's format.
type usage struct {
	// Posts holds the times of those within the limit's span, oldest first.
	Posts []time.Time `json:"posts"`
	// RestedAt is when a whole burst is allowed again.
	RestedAt time.Time `json:"restedAt"`
}

func (p Pacer) usageKey() string { return path.Join("pace", p.destination) }

// loadUsage returns the usage as of now: RestedAt is never in the past.
func (p Pacer) loadUsage(memory *extension.Memory) (u usage) {
	_ = json.Unmarshal(memory.Get(p.usageKey()), &u) // without a note, nothing has been posted lately
	now := time.Now().UTC()
	u.Posts = slices.DeleteFunc(u.Posts, func(at time.Time) bool { return now.Sub(at) >= p.Limit.Per })
	if u.RestedAt.Before(now) {
		u.RestedAt = now
	}
	return u
}

func (p Pacer) saveUsage(memory *extension.Memory, u usage) {
	value, _ := json.Marshal(u) // times of the present always encode
	memory.Set(p.usageKey(), value, max(p.Limit.Per, time.Until(u.RestedAt)))
}

func (u usage) nextPostAt(limit Limit, readers Readers) time.Time {
	bounds := []time.Time{u.RestedAt.Add(-time.Duration(readers.Burst-1) * readers.Interval)}
	if len(u.Posts) > 0 {
		bounds = append(bounds, u.Posts[len(u.Posts)-1].Add(gap))
	}
	if len(u.Posts) >= limit.Requests {
		bounds = append(bounds, u.Posts[len(u.Posts)-limit.Requests].Add(limit.Per))
	}
	return slices.MaxFunc(bounds, time.Time.Compare)
}

// burstLeft is how many posts the readers can take in a row.
func (u usage) burstLeft(readers Readers) int {
	whole := time.Duration(readers.Burst) * readers.Interval
	return int((whole - time.Until(u.RestedAt)) / readers.Interval)
}
