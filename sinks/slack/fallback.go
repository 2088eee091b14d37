package slack

import (
	"fmt"

	"golang.org/x/time/rate"
)

// place is where a channel's messages go at present.
type place struct {
	channel string
	budget  *rate.Limiter
	notes   []string
}

// placeFor gives the sink's own channel for one that Slack has lately refused.
func (r *round) placeFor(channel string) place {
	pacer := r.pacers.of(r.secret, channel)
	code := r.pacers.refusal(pacer)
	if code == "" || channel == r.channel {
		return place{channel: channel, budget: pacer.attention}
	}
	note := fmt.Sprintf("This was meant for %s, which Slack refused (%s): %s.", channel, code, advice(code, channel))
	return place{r.channel, r.pacers.of(r.secret, r.channel).guests, []string{note}}
}

// fallsBack reports whether err is Slack refusing a channel that has the sink's own behind it, and remembers that.
func (r *round) fallsBack(channel string, err error) bool {
	code := codeOf(err)
	if channel == r.channel || !isAboutChannel(code) {
		return false
	}
	r.pacers.refuse(r.pacers.of(r.secret, channel), code)
	r.log.Warn("Slack refuses a channel; its messages go to the sink's own", "channel", channel, "instead", r.channel, "err", err)
	return true
}
