// Bench measures the real daemon on a real API server, beside a bare watch-and-POST loop, and prints a Markdown table.
// A missed target is only reported. It fails for an event that is missing, out of order or uncalled for.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	only                                   []string
	runs, bigRuns, times                   int
	steady, burst, finished, running, pods int
	stored, series, workflows              int
	open, large, backlog, waiting          int
	cronJobs, namespaces, alerts, storm    int
	scale                                  float64
	idle, company, compared, limit         time.Duration
	binary, profile, history               string
	env                                    []string
}

func main() {
	becomeFloorIfAsked()
	opts, err := parse(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	began := time.Now()
	result, err := run(ctx, opts, func(step string) { fmt.Fprintf(os.Stderr, "==> %4.0fs %s\n", time.Since(began).Seconds(), step) })
	stop()
	fmt.Print(result) // after a failure too: the figures so far took minutes
	if err != nil {
		fmt.Println("FAIL:", err)
		os.Exit(1)
	}
}

func parse(args []string) (o options, err error) {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", strings.Join(names, ","), "the scenarios to run; finished-big, sqlite-big and postgres-big bring their smaller forms")
	flags.Float64Var(&o.scale, "scale", 1, "multiplies every size and every length")
	flags.IntVar(&o.runs, "runs", 3, "runs of each scenario, but for workflows, idle, namespaces, the company, limits and the big ones")
	flags.IntVar(&o.bigRuns, "big-runs", 1, "runs of each big scenario, backlogs, alerts, storm and cronjobs")
	flags.IntVar(&o.times, "times", 10, "how many times larger a big scenario is; unfinished-big takes half of that")
	flags.IntVar(&o.steady, "steady", 100, "Jobs or Workflows in a run of a latency scenario or jetstream")
	flags.IntVar(&o.burst, "burst", 2000, "Jobs in a run of burst or slow")
	flags.IntVar(&o.finished, "finished", 20000, "Jobs in finished")
	flags.IntVar(&o.running, "unfinished", 20000, "Jobs in unfinished")
	flags.IntVar(&o.pods, "pods", 20000, "Pods of no Job in pods")
	flags.IntVar(&o.stored, "stored", 100_000, "runs in the smaller database of sqlite and postgres")
	flags.IntVar(&o.series, "series", 3000, "series in those databases")
	flags.IntVar(&o.open, "open", 1000, "waits, and as many streams, in waits")
	flags.IntVar(&o.large, "large", 60, "Jobs in large")
	flags.IntVar(&o.workflows, "workflows", 2000, "Workflows in workflows")
	flags.IntVar(&o.backlog, "backlog", 31_000, "Jobs whose events fill the backlogs")
	flags.IntVar(&o.alerts, "alerts", 15_000, "Jobs that fail in alerts, each in a series of its own")
	flags.IntVar(&o.storm, "storm", 6000, "Jobs that fail in the loud namespace of storm")
	flags.IntVar(&o.waiting, "waiting", 500, "events in outage")
	flags.IntVar(&o.cronJobs, "cronjobs", 10_000, "CronJobs in cronjobs")
	flags.IntVar(&o.namespaces, "namespaces", 200, "listed namespaces in namespaces")
	flags.DurationVar(&o.idle, "idle", 270*time.Second, "length of idle and namespaces")
	flags.DurationVar(&o.company, "company", 30*time.Minute, "length of company")
	flags.DurationVar(&o.compared, "compared", 2*time.Minute, "length of each of the runs that company-writes and company-big compare")
	flags.StringVar(&o.history, "history", postgresName, "the company's database: "+postgresName+" or "+sqliteName)
	flags.DurationVar(&o.limit, "limit", 2*time.Hour, "when to give up, and print what there is")
	flags.StringVar(&o.binary, "binary", "", "a jobherald to measure, in place of a build of this checkout")
	flags.StringVar(&o.profile, "profile", "", "a folder for the daemon's CPU and heap profiles; taking them sways the figures")
	flags.Func("env", "NAME=VALUE for the daemon, such as GOGC=50; may be repeated", func(pair string) error {
		o.env = append(o.env, pair)
		if !strings.Contains(pair, "=") {
			return errors.New("want NAME=VALUE")
		}
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag; choose scenarios with -only", flags.Arg(0))
	}
	sizes := []*int{
		&o.steady, &o.burst, &o.finished, &o.running, &o.pods, &o.open, &o.stored, &o.series, &o.large, &o.backlog, &o.waiting, &o.cronJobs, &o.namespaces,
		&o.alerts, &o.storm, &o.workflows,
	}
	isEmpty := slices.ContainsFunc(sizes, func(size *int) bool { return *size < 1 })
	scaleIsUsable := o.scale > 0 && !math.IsInf(o.scale, 1) // false for NaN too
	measuresNothing := isEmpty || min(o.runs, o.bigRuns) < 1 || min(o.idle, o.company, o.compared) <= 0
	if !scaleIsUsable || measuresNothing || o.times < 2 {
		return o, errors.New("runs, sizes, lengths and -scale must be numbers above 0, and -times above 1")
	}
	if o.history != postgresName && o.history != sqliteName {
		return o, fmt.Errorf("-history is %q, and must be %s or %s", o.history, postgresName, sqliteName)
	}
	o.only = strings.Split(*only, ",")
	for _, name := range o.only {
		if !slices.Contains(names, name) {
			return o, fmt.Errorf("there is no scenario %q; there are %s", name, strings.Join(names, ", "))
		}
	}
	for _, name := range []string{"finished", "sqlite", "postgres"} {
		if slices.Contains(o.only, name+"-big") {
			o.only = append(o.only, name)
		}
	}
	for _, size := range sizes {
		*size = o.scaled(*size)
	}
	for _, length := range []*time.Duration{&o.idle, &o.company, &o.compared} {
		*length = max(time.Duration(float64(*length)*o.scale).Round(time.Second), time.Second)
	}
	return o, nil
}

func (o options) scaled(size int) int { return int(math.Ceil(float64(size) * o.scale)) }
