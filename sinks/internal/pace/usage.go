package pace

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

// The pace for readers is four posts at once, and then one each 20 seconds. That is at most 20 in five minutes,
// so under any Limit that is higher, a steady trickle leaves posts over for a storm's digests.
const (
	burst    = 4
	interval = 20 * time.Second
	// No two posts are closer than this.
	gap = 500 * time.Millisecond

	usageKey = "pace"
)

// Limit is the service's: so many posts in any span of that length.
type Limit struct {
	Posts int
	Per   time.Duration
}

// usage is kept with the sink's notes, so that a reload or a new leader does not start the count again.
type usage struct {
	// Posts holds the times of those within the limit's span, oldest first.
	Posts []time.Time `json:"posts"`
	// RestedAt is when a whole burst is allowed again.
	RestedAt time.Time `json:"restedAt"`
}

func loadUsage(memory *extension.Memory, limit Limit, now time.Time) (u usage) {
	_ = json.Unmarshal(memory.Get(usageKey), &u) // without a note, nothing has been posted lately
	u.Posts = slices.DeleteFunc(u.Posts, func(at time.Time) bool { return now.Sub(at) >= limit.Per })
	return u
}

func (u *usage) save(memory *extension.Memory, limit Limit) {
	value, _ := json.Marshal(u) // times of the present always encode
	memory.Set(usageKey, value, max(limit.Per, burst*interval))
}

func (u *usage) nextPostAt(limit Limit) time.Time {
	bounds := []time.Time{u.RestedAt.Add(-(burst - 1) * interval)}
	if len(u.Posts) > 0 {
		bounds = append(bounds, u.Posts[len(u.Posts)-1].Add(gap))
	}
	if len(u.Posts) >= limit.Posts {
		bounds = append(bounds, u.Posts[len(u.Posts)-limit.Posts].Add(limit.Per))
	}
	return slices.MaxFunc(bounds, time.Time.Compare)
}

func (u *usage) singlesLeft(now time.Time) int {
	if !u.RestedAt.After(now) {
		return burst
	}
	return int((burst*interval - u.RestedAt.Sub(now)) / interval)
}

// add counts a post. A digest that is not complete costs readers' pace nothing, so that the rest follows at once.
func (u *usage) add(now time.Time, isComplete bool) {
	u.Posts = append(u.Posts, now.UTC())
	if u.RestedAt.Before(now) {
		u.RestedAt = now.UTC()
	}
	if isComplete {
		u.RestedAt = u.RestedAt.Add(interval)
	}
}
