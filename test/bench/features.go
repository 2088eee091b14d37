package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jobherald/jobherald/test/internal/historydb"
)

// addSinks gives the inbox's daemon more sinks, and returns a check that they were not idle.
type addSinks func(context.Context, *inbox) (check func() error, err error)

func (b *bench) latencyWithHistory(ctx context.Context, kind string) error {
	return b.latencyBeside(ctx, "a history in "+kind, b.opts.steady, within(1.5), b.addHistory(kind, b.opts.steady))
}

// latencyWithEverySink takes more Jobs than the others, because its p99 has a close target.
func (b *bench) latencyWithEverySink(ctx context.Context) error {
	count := 3 * b.opts.steady
	return b.latencyBeside(ctx, "a history in "+sqliteName+" and every sink for people", count, within(1.25), b.addHistory(sqliteName, count), b.addSinksForPeople)
}

func (b *bench) latencyBeside(ctx context.Context, what string, count int, tailTarget target, others ...addSinks) error {
	name := "4 Jobs a second to a webhook, with " + what
	return b.repeat(b.opts.runs, func(int) error {
		in := b.newInbox()
		var checks []func() error
		for _, add := range others {
			check, err := add(ctx, in)
			if err != nil {
				return err
			}
			checks = append(checks, check)
		}
		result, err := b.compare(ctx, b.steadyJobs(), count, steadyInterval, in)
		for _, check := range checks {
			err = errors.Join(err, check())
		}
		if err == nil {
			b.report.add(name+": median", "ms", median(result.ours), median(result.floor), within(1.1))
			b.report.add(name+": p99", "ms", percentile(result.ours, 99), percentile(result.floor, 99), tailTarget)
			b.report.add(name+": peak RSS", "MiB", result.peak, none, target{})
			b.report.addLoad(name, result.load)
		}
		return err
	})
}

func (b *bench) addHistory(kind string, failures int) addSinks {
	return func(ctx context.Context, in *inbox) (func() error, error) {
		db, err := b.newDatabase(ctx, kind)
		if err != nil {
			return nil, err
		}
		in.sink += ", " + db.Sink("history")
		return func() error {
			failed, err := historydb.Query[string](ctx, db, "SELECT uid FROM runs WHERE outcome = 'failed'")
			if err == nil && len(failed) < failures {
				return fmt.Errorf("the history has %d of %d failures", len(failed), failures)
			}
			return err
		}, nil
	}
}

func (b *bench) addSinksForPeople(ctx context.Context, in *inbox) (func() error, error) {
	in.watch = "learnDurations: true"
	p, err := b.addPeople(ctx, in)
	return func() error { return p.checkAllWereTold(ctx) }, err
}
