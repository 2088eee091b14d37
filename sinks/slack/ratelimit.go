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

// rateLimits outlasts a reload, and is shared by all sinks, since Slack counts by token and by channel.
type rateLimits struct {
	mu       sync.Mutex
	byKey    map[channelKey]*channelLimits
	prunedAt time.Time
}

type channelKey struct {
	secret  [sha256.Size]byte
	channel string
}

type channelLimits struct {
	*appLimits
	// posts keeps to Slack's limit of about one a second. Its burst is short, because a new leader starts with one of its own.
	posts *rate.Limiter
	// announcements and replies keep to what people can read. Announcements over the limit wait for a digest, and replies are left out.
	announcements, replies *rate.Limiter
	// fallbacks is for messages that other channels refused, and leaves most of posts to this channel's own.
	fallbacks *rate.Limiter

	works         atomic.Bool // it has been tried, and was not refused
	hasProbeToken atomic.Bool // it has taken a token of probes, and not yet used it

	usedAt    time.Time
	refusal   string
	refusedAt time.Time
}

// appLimits keeps to Slack's limits for a bot token: several hundred posts and 50 updates a minute.
type appLimits struct {
	allPosts, updates *rate.Limiter
	// probes is for channels that Jobs have named and that may not exist, and leaves the others half of allPosts.
	probes *rate.Limiter
}

func (rl *rateLimits) of(secret, channel string) *channelLimits {
	rl.mu.Lock()
	defer rl.mu.Unlock()
	now, key := time.Now(), channelKey{sha256.Sum256([]byte(secret)), channel}
	if now.Sub(rl.prunedAt) > idleAfter {
		rl.prunedAt = now
		maps.DeleteFunc(rl.byKey, func(_ channelKey, p *channelLimits) bool { return now.Sub(p.usedAt) > idleAfter })
	}
	p := rl.byKey[key]
	if p == nil {
		p = &channelLimits{
			appLimits:     &appLimits{rate.NewLimiter(4, 10), rate.NewLimiter(0.75, 2), rate.NewLimiter(2, 10)},
			posts:         rate.NewLimiter(1, 2),
			announcements: rate.NewLimiter(rate.Every(5*time.Second), 5),
			replies:       rate.NewLimiter(rate.Every(5*time.Second), 5),
			fallbacks:     rate.NewLimiter(rate.Every(3*time.Second), 2),
		}
		for other, sibling := range rl.byKey {
			if other.secret == key.secret {
				p.appLimits = sibling.appLimits
				break
			}
		}
		rl.byKey[key] = p
	}
	p.usedAt = now
	return p
}

func (rl *rateLimits) refuse(p *channelLimits, code string) {
	rl.mu.Lock()
	defer rl.mu.Unlock()
	p.refusal, p.refusedAt = code, time.Now()
}

// refusal returns Slack's code if it has lately refused the channel.
func (rl *rateLimits) refusal(p *channelLimits) string {
	rl.mu.Lock()
	defer rl.mu.Unlock()
	// A repeated probe does not wait for a token. It takes one here, or channels that ask together would all count on the same one.
	if p.refusal != "" && time.Since(p.refusedAt) >= refusalLasts && p.probes.Allow() {
		p.refusal = ""
		p.hasProbeToken.Store(true)
	}
	return p.refusal
}

// readyAt returns the zero time if the limiter has a token now.
func readyAt(l *rate.Limiter) time.Time {
	now := time.Now()
	if lacking := 1 - l.TokensAt(now); lacking > 0 {
		return now.Add(time.Duration(lacking/float64(l.Limit())*float64(time.Second)) + time.Millisecond)
	}
	return time.Time{}
}

// waitForTokens takes a token of each limiter. Give the narrowest last, so that no wait comes between its token and the request.
func waitForTokens(ctx context.Context, limiters ...*rate.Limiter) error {
	for _, l := range limiters {
		// The Lease may have run out during the wait, which only ctx.Err knows at once.
		if err := errors.Join(l.Wait(ctx), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
