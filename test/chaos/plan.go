package main

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"
)

const (
	leaseDuration = 5 * time.Second
	// Each round has one change of leader, early enough for the next leader to take over within the round.
	roundTime  = 12 * time.Second
	stopWindow = 4 * time.Second
	// settleTime is how long the plan leaves a new leader at least.
	settleTime = 2 * time.Second

	longestRun = 3 * time.Second
	// longestPause is between two runs of a series.
	longestPause = 4 * time.Second
)

type options struct {
	seed                         uint64
	jobs, workflows, pagedSeries int
	kills, handovers             int
	noLedger                     bool
}

// plan is all that a run will do. Times count from its start.
type plan struct {
	series                                                     []plannedSeries
	stops                                                      []plannedStop
	webhookOutages, natsOutages, postgresOutages, pagerOutages []outage
	// bucketOutages take down the server that leads the bucket, of three.
	bucketOutages []outage
}

type plannedStop struct {
	at     time.Duration
	signal syscall.Signal
	// afterDrained, if set, delays the stop until the webhook has taken so many events since the end of its outage.
	afterDrained int
}

type outage struct{ from, until time.Duration }

func newPlan(opts options) plan {
	random := rand.New(rand.NewPCG(opts.seed, 0))
	rounds := opts.kills + opts.handovers

	var p plan
	draws := random.Perm(rounds)
	// Whatever the seed, the first outage of the webhook is followed by a kill.
	if firstKill := slices.IndexFunc(draws, func(draw int) bool { return draw >= opts.handovers }); rounds > 1 && firstKill >= 0 {
		draws[1], draws[firstKill] = draws[firstKill], draws[1]
	}
	for round, draw := range draws {
		begins := time.Duration(round) * roundTime
		s := plannedStop{at: begins + time.Second + within(random, stopWindow-time.Second), signal: syscall.SIGKILL}
		if draw < opts.handovers {
			s.signal = syscall.SIGTERM
		}
		// An outage spans its round's change of leader, and may end at any point of the recovery or the next round.
		down := outage{begins, begins + stopWindow + within(random, roundTime)}
		switch {
		case round%4 == 0:
			p.webhookOutages = append(p.webhookOutages, down)
		case round%4 == 2:
			p.natsOutages = append(p.natsOutages, down)
		case round%4 == 3:
			p.postgresOutages = append(p.postgresOutages, down)
		case round%8 == 1 && s.signal == syscall.SIGKILL: // it comes while the backlog of that outage drains
			s.at, p.webhookOutages[len(p.webhookOutages)-1].until = begins, begins
			s.afterDrained = 1 + random.IntN(opts.jobs/rounds+1)
		}
		if round%4 == 1 {
			p.pagerOutages = append(p.pagerOutages, down)
		}
		if round%2 == 1 { // the two leaders go within moments of each other
			p.bucketOutages = append(p.bucketOutages, outage{max(s.at-time.Second, 0), down.until})
		}
		p.stops = append(p.stops, s)
	}
	span := time.Duration(rounds) * roundTime
	p.series = slices.Concat(
		planOneOffs(random, kindJob, opts.jobs, span), planOneOffs(random, kindWorkflow, opts.workflows, span),
		planPaged(random, opts.pagedSeries, span-roundTime), // so that the last of them end with the rest
	)
	return p
}

func within(random *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(d)))
}
