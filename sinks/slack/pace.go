package slack

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// How long a channel that Slack refused is left alone.
	refusalLasts = time.Minute
	// After this long unused, every limiter is full again and can be forgotten.
	idleAfter = 10 * time.Minute
)

// pacers outlasts a reload, and is shared by all sinks, since Slack counts by token and by channel.
type pacers struct {
	mu       sync.Mutex
	byKey    map[pacerKey]*pacer
	prunedAt time.Time
}

type pacerKey struct {
	secret  [sha256.Size]byte
	channel string
}

type pacer struct {
	*appPacer
	// posts keeps to Slack's limit of about one a second. Its burst is short, because a new leader starts with one of its own.
	posts *rate.Limiter
	// attention and asides keep to the readers': what goes beyond the one waits for a digest, and beyond the other is left out.
	attention, asides *rate.Limiter
	// guests is for what other channels refused, and leaves this one most of its own turns.
	guests *rate.Limiter

	works    atomic.Bool // it has been tried, and was not refused
	hasTrial atomic.Bool // it has taken a turn of trials, and not yet used it

	usedAt    time.Time
	refusal   string
	refusedAt time.Time
}

// appPacer keeps to Slack's limits for a token: several hundred posts and 50 updates a minute.
type appPacer struct {
	allPosts, updates *rate.Limiter
	// trials is for channels that Jobs have named and that may not exist, and leaves the others half of allPosts.
	trials *rate.Limiter
}

func (ps *pacers) of(secret, channel string) *pacer {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	now, key := time.Now(), pacerKey{sha256.Sum256([]byte(secret)), channel}
	if now.Sub(ps.prunedAt) > idleAfter {
		ps.prunedAt = now
		maps.DeleteFunc(ps.byKey, func(_ pacerKey, p *pacer) bool { return now.Sub(p.usedAt) > idleAfter })
	}
	p := ps.byKey[key]
	if p == nil {
		p = &pacer{
			appPacer:  &appPacer{rate.NewLimiter(4, 10), rate.NewLimiter(0.75, 2), rate.NewLimiter(2, 10)},
			posts:     rate.NewLimiter(1, 2),
			attention: rate.NewLimiter(rate.Every(5*time.Second), 5),
			asides:    rate.NewLimiter(rate.Every(5*time.Second), 5),
			guests:    rate.NewLimiter(rate.Every(3*time.Second), 2),
		}
		for other, sibling := range ps.byKey {
			if other.secret == key.secret {
				p.appPacer = sibling.appPacer
				break
			}
		}
		ps.byKey[key] = p
	}
	p.usedAt = now
	return p
}

func (ps *pacers) refuse(p *pacer, code string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.refusal, p.refusedAt = code, time.Now()
}

// refusal returns Slack's code if it has lately refused the channel.
func (ps *pacers) refusal(p *pacer) string {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	// A second trial queues for no turn. It takes one here, or channels that ask together would all count on the same.
	if p.refusal != "" && time.Since(p.refusedAt) >= refusalLasts && p.trials.Allow() {
		p.refusal = ""
		p.hasTrial.Store(true)
	}
	return p.refusal
}

// readyAt returns the zero time if the limiter has a turn now.
func readyAt(l *rate.Limiter) time.Time {
	now := time.Now()
	if lacking := 1 - l.TokensAt(now); lacking > 0 {
		return now.Add(time.Duration(lacking/float64(l.Limit())*float64(time.Second)) + time.Millisecond)
	}
	return time.Time{}
}

// await takes a turn of each limiter. Give the narrowest last, so that no wait comes between its turn and the request.
func await(ctx context.Context, limiters ...*rate.Limiter) error {
	for _, l := range limiters {
		// The Lease may have run out during the wait, which only ctx.Err knows at once.
		if err := errors.Join(l.Wait(ctx), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
