// Chaos runs Jobs and Workflows past three replicas while it kills the leader and takes sinks down,
// and then compares what arrived with what it did.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	opts := options{}
	flag.Uint64Var(&opts.seed, "seed", 1, "decides the runs, and when each fault strikes")
	flag.IntVar(&opts.jobs, "jobs", 5000, "number of one-off Jobs")
	flag.IntVar(&opts.workflows, "workflows", 500, "number of one-off Workflows")
	flag.IntVar(&opts.pagedSeries, "series", 140, "number of series that PagerDuty gets; it keeps up with about 8 for each kill or handover")
	flag.IntVar(&opts.kills, "kills", 30, "how often the leader gets SIGKILL")
	flag.IntVar(&opts.handovers, "handovers", 6, "how often the leader gets SIGTERM")
	flag.BoolVar(&opts.noLedger, "no-ledger", false, "take away the right to save state, which must make the run fail")
	flag.Parse()
	if opts.jobs < 1 || opts.workflows < 0 || opts.pagedSeries < 0 || opts.kills < 0 || opts.handovers < 0 || opts.kills+opts.handovers < 1 {
		fmt.Fprintln(os.Stderr, "chaos needs at least one Job, and one kill or handover, and takes no negative number")
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	result, err := run(ctx, opts, func(step string) { fmt.Println("==>", step) })
	stop()
	if err == nil {
		fmt.Print(result)
		err = result.check()
	}
	if err != nil {
		fmt.Println("FAIL:", err)
		os.Exit(1)
	}
	fmt.Println("PASS")
}
