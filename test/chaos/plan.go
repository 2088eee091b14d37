package main

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	leaseDuration = 5 * time.Second
	// Each round has one change of leader, early enough for the next leader to take over within the round.
	roundTime  = 12 * time.Second
	strikeTime = 4 * time.Second
)

type options struct {
	seed                   uint64
	jobs, kills, handovers int
	noLedger               bool
}

// plan is all that a run will do. Times count from its start.
type plan struct {
	jobs                        []plannedJob
	strikes                     []strike
	webhookOutages, natsOutages []outage
}

type plannedJob struct {
	name        string
	at, runsFor time.Duration
	ttlZero     bool
	verdict     event.Type
}

type strike struct {
	at     time.Duration
	signal syscall.Signal
}

type outage struct{ from, until time.Duration }

func newPlan(opts options) plan {
	random := rand.New(rand.NewPCG(opts.seed, 0))
	within := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	rounds := opts.kills + opts.handovers

	var p plan
	for round, draw := range random.Perm(rounds) {
		begins := time.Duration(round) * roundTime
		s := strike{begins + time.Second + within(strikeTime-time.Second), syscall.SIGKILL}
		if draw < opts.handovers {
			s.signal = syscall.SIGTERM
		}
		p.strikes = append(p.strikes, s)
		// An outage spans its round's change of leader, and may end at any point of the recovery or the next round.
		down := outage{begins, begins + strikeTime + within(roundTime)}
		switch round % 4 {
		case 0:
			p.webhookOutages = append(p.webhookOutages, down)
		case 2:
			p.natsOutages = append(p.natsOutages, down)
		}
	}
	verdicts := []event.Type{event.JobSucceeded, event.JobSucceeded, event.JobSucceeded, event.JobFailed, event.JobFailed, event.JobAborted}
	for i := range opts.jobs {
		p.jobs = append(p.jobs, plannedJob{
			name: fmt.Sprint("job-", i), at: time.Duration(rounds) * roundTime * time.Duration(i) / time.Duration(opts.jobs),
			runsFor: within(3 * time.Second), ttlZero: i%2 == 0, verdict: verdicts[random.IntN(len(verdicts))],
		})
	}
	return p
}
