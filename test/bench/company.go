package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/test/internal/daemon"
)

// company runs the scene with all its sinks, and judges latency, memory and growth.
func (b *bench) company(ctx context.Context) error {
	name := fmt.Sprint("A company for ", b.opts.company)
	day, err := b.play(ctx, scene{times: 1, length: b.opts.company, hasPeople: true})
	if err != nil {
		return err
	}
	b.report.add(name+": median", "ms", median(day.ours), median(day.floor), within(1.1))
	b.report.add(name+": p99", "ms", percentile(day.ours, 99), percentile(day.floor, 99), within(1.25))
	b.report.add(name+": peak RSS", "MiB", day.peak, none, atMost(128))
	b.report.add(name+": of that, pages of the binary", "MiB", day.binary, none, target{})
	b.report.add(name+": CPU", "millicores", 1000*day.cpu/day.load.seconds, none, target{})
	for _, g := range day.gauges {
		count := len(g.samples)
		b.report.add(fmt.Sprintf("%s: %s in the last quarter, against the third", name, g.name), g.unit,
			median(g.samples[count*3/4:]), median(g.samples[count/2:count*3/4]), within(1.05))
	}
	b.report.addLoad(name, day.load)
	return nil
}

// companyWrites finds what the sinks for people add to the writes to Secrets.
func (b *bench) companyWrites(ctx context.Context) error {
	without, with, err := b.playBoth(ctx, scene{times: 1}, scene{times: 1, hasPeople: true})
	if err == nil {
		b.report.add("A company: writes with six sinks for people, against none", "KiB/s", with.load.kiBPerSecond(), without.load.kiBPerSecond(), within(1.5))
	}
	return err
}

// companyGrowth multiplies the Jobs, the rate at which they come, and the CronJobs.
func (b *bench) companyGrowth(ctx context.Context) error {
	small, big, err := b.playBoth(ctx, scene{times: 1, hasPeople: true}, scene{times: b.opts.times, hasPeople: true})
	if err != nil {
		return err
	}
	name, linear := fmt.Sprintf("A company of %d times the size, against one: ", b.opts.times), within(float64(b.opts.times))
	b.report.add(name+"time to start", "s", big.startup.Seconds(), small.startup.Seconds(), linear)
	b.report.add(name+"CPU time", "s", big.cpu, small.cpu, linear)
	b.report.add(name+"peak RSS", "MiB", big.peak, small.peak, linear)
	b.report.add(name+"median latency", "ms", median(big.ours), median(small.ours), linear)
	b.report.add(name+"the floor's median latency", "ms", median(big.floor), median(small.floor), target{})
	b.report.add(name+"time to play the scene", "s", big.load.seconds, small.load.seconds, target{})
	return nil
}

func (b *bench) playBoth(ctx context.Context, first, second scene) (ofFirst, ofSecond played, err error) {
	first.length, second.length = b.opts.compared, b.opts.compared
	ofFirst, err = b.play(ctx, first)
	b.cleanUp()
	if err == nil {
		ofSecond, err = b.play(ctx, second)
	}
	return ofFirst, ofSecond, err
}

// played is what one scene has cost.
type played struct {
	comparison
	startup time.Duration
	// cpu is the daemon's seconds after its start, and binary the MiB of its file that it has mapped.
	cpu, binary float64
	gauges      []*gauge
}

// gauge is one of the daemon's metrics, over time.
type gauge struct {
	name, metric, unit string
	perUnit            float64
	samples            []float64
}

// sample reads the gauges about as often as an eager Prometheus would.
func (r *replica) sample(ctx context.Context, length time.Duration) ([]*gauge, error) {
	gauges := []*gauge{
		{name: "heap", metric: "go_memstats_heap_inuse_bytes", unit: "MiB", perUnit: 1 << 20},
		{name: "goroutines", metric: "go_goroutines", perUnit: 1},
		{name: "saved state", metric: "jobherald_ledger_size_bytes", unit: "KiB", perUnit: 1 << 10},
	}
	count := max(int(length/(15*time.Second)), 4)
	return gauges, spread(ctx, count, 1, length/time.Duration(count), func(ctx context.Context, _ int) error {
		text, err := r.Get(ctx, "/metrics")
		for _, g := range gauges {
			value, sumErr := daemon.Sum(text, g.metric)
			g.samples, err = append(g.samples, value/g.perUnit), errors.Join(err, sumErr)
		}
		return err
	})
}
