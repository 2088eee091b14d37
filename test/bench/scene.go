package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

// A company has this much work.
const (
	companyNamespaces, companyCronJobs, companyUnfinished, companyWorkflows = 40, 600, 2000, 200
	// Its one-off Jobs come from services, each of which has a generateName.
	oneOffsPerSecond, launchers = 20, 400
	failsOneIn                  = 20
	runsEvery                   = 10 * time.Minute              // each CronJob
	runTime, keptFor            = 10 * time.Second, time.Minute // a Job, on average
	// outages is a multiple of four, so that each quarter of a scene has the same share of them.
	outages = 8
)

// scene is a company at work. times multiplies its Jobs and CronJobs.
type scene struct {
	times     int
	length    time.Duration
	hasPeople bool
}

// stage is a scene under way.
type stage struct {
	*bench
	scene
	namespaces      []string
	cronJobs, flows []work
	// ours is the daemon's plain webhook.
	ours, floor *inbox
	endsAt      time.Time
	sent        sendTimes
}

func (b *bench) play(ctx context.Context, s scene) (result played, err error) {
	st := &stage{bench: b, scene: s}
	flows, err := b.workflows(ctx, usualWorkflow)
	if err != nil {
		return result, err
	}
	in := b.newWorkflowInbox()
	if err := st.seed(ctx, flows); err != nil {
		return result, err
	}
	check, err := st.addSinks(ctx, in)
	if err != nil {
		return result, err
	}
	r, f, err := b.startBoth(ctx, in, true)
	if err != nil {
		return result, err
	}
	cpuBefore, err := r.Metric(ctx, "process_cpu_seconds_total")
	if err != nil {
		return result, err
	}
	began := time.Now()
	st.ours, st.floor, st.endsAt = in, f.inbox, began.Add(s.length)
	group, playing := errgroup.WithContext(ctx)
	group.Go(func() error { return st.launchJobs(playing) })
	group.Go(func() error { return st.runCronJobs(playing) })
	group.Go(func() error { // one Workflow a second takes a step
		return spread(playing, int(s.length/time.Second), 1, time.Second, func(ctx context.Context, i int) error {
			return flows.put(ctx, st.flows[i%len(st.flows)])
		})
	})
	group.Go(func() (err error) {
		result.gauges, err = r.sample(playing, s.length)
		return err
	})
	if err := group.Wait(); err != nil {
		return result, err
	}
	if err := result.measure(ctx, r, f, began, &st.sent); err != nil {
		return result, err
	}
	cpu, cpuErr := r.Metric(ctx, "process_cpu_seconds_total")
	binary, binaryErr := r.process.binaryMiB()
	result.startup, result.cpu, result.binary = r.startup, cpu-cpuBefore, binary
	checkErr := r.Until(ctx, "the other sinks", check)
	result.peak, err = r.finish(ctx)
	return result, errors.Join(cpuErr, binaryErr, checkErr, err)
}

func (st *stage) seed(ctx context.Context, flows *workflowStore) error {
	for range st.opts.scaled(companyNamespaces) {
		name, err := st.NewNamespace(ctx, "team")
		if err != nil {
			return err
		}
		st.namespaces = append(st.namespaces, name)
	}
	some := func(prefix string, count int) []work {
		all, prefix := make([]work, st.opts.scaled(count)), st.unique(prefix)
		for i := range all {
			all[i] = oneOff(fmt.Sprintf("%s-%05d", prefix, i)).in(st.namespaces[i%len(st.namespaces)])
		}
		return all
	}
	st.cronJobs, st.flows = some("scheduled", companyCronJobs*st.times), some("pipeline", companyWorkflows)
	return errors.Join(st.resetTo(ctx, st.cronJobs, some("long", companyUnfinished*st.times)), flows.replace(ctx, st.flows))
}

// addSinks returns a check that none of them was idle.
func (st *stage) addSinks(ctx context.Context, in *inbox) (check func() error, err error) {
	bus, js, err := st.startNATS()
	if err != nil {
		return nil, err
	}
	in.sink += ", " + bus.KVSink("bus")
	checkHistory, err := st.addHistory(st.opts.history, 1)(ctx, in)
	check = func() error { return errors.Join(checkHistory(), checkBucket(js)) }
	if err != nil || !st.hasPeople {
		return check, err
	}
	p, err := st.addPeople(ctx, in)
	if err != nil {
		return nil, err
	}
	began, period := time.Now(), st.length/outages
	p.slack.Refuse(func(message slackapi.Message) *slackapi.Refusal {
		if since := time.Since(began); since < st.length && since%period < period/4 {
			return slackapi.Down(message)
		}
		return nil
	})
	return func() error { return errors.Join(checkHistory(), checkBucket(js), p.checkAllWereTold(ctx)) }, nil
}

func (st *stage) launchJobs(ctx context.Context) error {
	pause, prefix := time.Second/time.Duration(oneOffsPerSecond*st.times), st.unique("task")
	count := int(st.length / pause)
	return spread(ctx, count, count, pause, func(ctx context.Context, i int) error {
		d := diceFor(fmt.Sprint(i))
		launcher := d.IntN(launchers * st.times)
		generateName := fmt.Sprintf("%s-%04d-", prefix, launcher)
		w := oneOff(fmt.Sprintf("%s%05x", generateName, i)).in(st.namespaces[launcher%len(st.namespaces)])
		w.generateName = generateName
		return st.run(ctx, w, i)
	})
}

func (st *stage) runCronJobs(ctx context.Context) error {
	pause := runsEvery / time.Duration(len(st.cronJobs))
	count := int(st.length / pause)
	return spread(ctx, count, count, pause, func(ctx context.Context, i int) error {
		cronJob, now := st.cronJobs[i%len(st.cronJobs)], time.Now()
		return errors.Join(st.etcd.commit(ctx, st.putCronJob(cronJob, now, 0)), st.run(ctx, runOf(cronJob, now), i))
	})
}

// run takes a Job through its life, as far as the scene lasts. Only a failure goes through the API server, to be timed.
func (st *stage) run(ctx context.Context, w work, serial int) error {
	fails, verdict := serial%failsOneIn == 0, event.JobSucceeded
	if fails {
		verdict = event.JobFailed
		st.floor.expect(w, verdict)
	}
	st.ours.expect(w, event.JobStarted, verdict, event.JobDeleted)
	if err := st.etcd.commitEach(ctx, st.putBoth(w, running)...); err != nil {
		return err
	}
	// Jobs of one length would each end at the very moment at which another begins.
	clock.Sleep(ctx, time.Duration(float64(runTime)*st.opts.scale*(0.5+diceFor(w.name).Float64())))
	if err := st.end(ctx, w, fails); err != nil {
		return err
	}
	clock.Sleep(ctx, min(time.Duration(float64(keptFor)*st.opts.scale), time.Until(st.endsAt)))
	return st.etcd.commitEach(ctx, removeBoth(w)...)
}

func (st *stage) end(ctx context.Context, w work, fails bool) error {
	if !fails {
		return st.etcd.commitEach(ctx, st.putEnd(w, succeeded)...)
	}
	return st.sent.fail(ctx, st.steadyJobs(), w)
}
