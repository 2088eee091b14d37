package slack

import (
	"fmt"

	"golang.org/x/time/rate"
)

// target is where a channel's messages go at present.
type target struct {
	channel string
	limiter *rate.Limiter
	notes   []string
}

// targetFor gives the sink's own channel for one that Slack has lately refused.
func (r *batchCall) targetFor(channel string) target {
	limits := r.rateLimits.of(r.secret, channel)
	code := r.rateLimits.refusal(limits)
	if code == "" || channel == r.channel {
		return target{channel: channel, limiter: limits.announcements}
	}
	note := fmt.Sprintf("This was meant for %s, which Slack refused (%s): %s.", channel, code, advice(code, channel))
	return target{r.channel, r.rateLimits.of(r.secret, r.channel).fallbacks, []string{note}}
}

// fallsBack reports whether err is Slack refusing a channel that has the sink's own behind it, and remembers that.
func (r *batchCall) fallsBack(channel string, err error) bool {
	code := codeOf(err)
	if channel == r.channel || !isAboutChannel(code) {
		return false
	}
	r.rateLimits.refuse(r.rateLimits.of(r.secret, channel), code)
	r.log.Warn("Slack refuses a channel; its messages go to the sink's own", "channel", channel, "instead", r.channel, "err", err)
	return true
}
