package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/webhook"
	"github.com/jobherald/jobherald/test/internal/receiver"
)

// crash is a kill, with the last save of the leader that it hit, as `jobherald status` gives it.
type crash struct {
	at          time.Time
	LeaderSince time.Time
	SavedAt     time.Time
	Sinks       []dispatch.Status
}

// readCrash must end before the killed leader's Lease does, or it would read a save of the next leader.
func (w *world) readCrash(ctx context.Context, at time.Time) (crash, error) {
	c := crash{at: at}
	out, err := exec.CommandContext(ctx, w.binary, "status", "-o", "json", "--kubeconfig", w.kubeconfig).Output()
	if err == nil {
		err = json.Unmarshal(out, &c)
	}
	switch {
	case err != nil:
		return c, fmt.Errorf("reading the state after a kill: %w", err)
	case c.LeaderSince.After(at):
		return c, fmt.Errorf("the next leader had taken over before the state of the kill at %s was read", at)
	}
	return c, nil
}

// separates reports whether the first delivery was the killed leader's or an earlier one's, and the second a later leader's.
// A request can still arrive just after the kill, and the next leader has to wait for the Lease.
func (c crash) separates(first, second time.Time) bool {
	between := c.at.Add(leaseDuration / 2)
	return first.Before(between) && second.After(between)
}

// unanswered is how many events the sink can have had at the last save, while the leader still waited for its answer.
func (c crash) unanswered(sink string) int {
	for _, s := range c.Sinks {
		if s.Name == sink {
			return min(s.Pending, webhook.Kind().Parallel)
		}
	}
	return 0
}

// countUncalledFor counts the repeats that break the promise: a crash repeats only what was delivered since the last save.
func countUncalledFor(sink string, arrivals []receiver.Arrival, crashes []crash) (count int) {
	previous, excused := map[string]time.Time{}, make([]int, len(crashes))
	for _, arrival := range arrivals {
		before, isRepeat := previous[arrival.ID]
		previous[arrival.ID] = arrival.At
		if !isRepeat {
			continue
		}
		i := slices.IndexFunc(crashes, func(c crash) bool { return c.separates(before, arrival.At) })
		switch {
		case i < 0:
			count++
		case before.After(crashes[i].SavedAt):
		case excused[i] < crashes[i].unanswered(sink):
			excused[i]++
		default:
			count++
		}
	}
	return count
}
