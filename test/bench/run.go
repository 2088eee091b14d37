package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/repo"
)

// The finished Jobs come last, because they are slow to clear away.
var scenarios = []struct {
	name string
	run  func(context.Context, *bench) error
}{
	{"latency", func(ctx context.Context, b *bench) error {
		return b.latency(ctx, "a webhook", nil, within(1.1), within(1.5))
	}},
	{"jetstream", func(ctx context.Context, b *bench) error {
		return b.latency(ctx, "JetStream", b.feedFromJetStream, target{}, target{})
	}},
	{"kv", func(ctx context.Context, b *bench) error {
		return b.latency(ctx, "a watch on the bucket", b.feedFromBucket, within(1.5), target{})
	}},
	{"latency-sqlite", func(ctx context.Context, b *bench) error { return b.latencyWithHistory(ctx, sqliteName) }},
	{"latency-postgres", func(ctx context.Context, b *bench) error { return b.latencyWithHistory(ctx, postgresName) }},
	{"latency-all", func(ctx context.Context, b *bench) error { return b.latencyWithEverySink(ctx) }},
	{"sqlite", func(ctx context.Context, b *bench) error { return b.database(ctx, sqliteName, b.opts.stored, 0) }},
	{"sqlite-big", func(ctx context.Context, b *bench) error {
		return b.database(ctx, sqliteName, b.opts.stored*b.opts.times, b.opts.stored)
	}},
	{"postgres", func(ctx context.Context, b *bench) error { return b.database(ctx, postgresName, b.opts.stored, 0) }},
	{"postgres-big", func(ctx context.Context, b *bench) error {
		return b.database(ctx, postgresName, b.opts.stored*b.opts.times, b.opts.stored)
	}},
	{"waits", func(ctx context.Context, b *bench) error { return b.waits(ctx) }},
	{"burst", func(ctx context.Context, b *bench) error { return b.burst(ctx, b.opts.burst, b.opts.runs) }},
	{"burst-big", func(ctx context.Context, b *bench) error {
		return b.burst(ctx, b.opts.burst*b.opts.times, b.opts.bigRuns)
	}},
	{"slow", func(ctx context.Context, b *bench) error { return b.slow(ctx, b.opts.burst, b.opts.runs) }},
	{"slow-big", func(ctx context.Context, b *bench) error {
		return b.slow(ctx, b.opts.burst*b.opts.times, b.opts.bigRuns)
	}},
	{"outage", func(ctx context.Context, b *bench) error { return b.outage(ctx) }},
	{"backlogs", func(ctx context.Context, b *bench) error { return b.backlogs(ctx) }},
	{"alerts", func(ctx context.Context, b *bench) error { return b.openAlerts(ctx) }},
	{"storm", func(ctx context.Context, b *bench) error { return b.storm(ctx) }},
	{"large", func(ctx context.Context, b *bench) error { return b.largeJobs(ctx) }},
	{"latency-workflows", func(ctx context.Context, b *bench) error { return b.workflowLatency(ctx) }},
	{"workflows", func(ctx context.Context, b *bench) error { return b.largeWorkflows(ctx) }},
	{"cronjobs", func(ctx context.Context, b *bench) error { return b.cronJobs(ctx) }},
	{"unfinished", func(ctx context.Context, b *bench) error {
		return b.unfinished(ctx, b.opts.running, b.opts.runs, atMost(85))
	}},
	{"unfinished-big", func(ctx context.Context, b *bench) error {
		return b.unfinished(ctx, b.opts.running*max(b.opts.times/2, 2), b.opts.bigRuns, atMost(200))
	}},
	{"pods", func(ctx context.Context, b *bench) error { return b.unrelatedPods(ctx) }},
	{"idle", func(ctx context.Context, b *bench) error { return b.idle(ctx) }},
	{"namespaces", func(ctx context.Context, b *bench) error { return b.manyNamespaces(ctx) }},
	{"company", func(ctx context.Context, b *bench) error { return b.company(ctx) }},
	{"company-writes", func(ctx context.Context, b *bench) error { return b.companyWrites(ctx) }},
	{"company-big", func(ctx context.Context, b *bench) error { return b.companyGrowth(ctx) }},
	{"limits", func(ctx context.Context, b *bench) error { return b.everyLimit(ctx) }},
	{"finished", func(ctx context.Context, b *bench) error { return b.finished(ctx, 0, b.opts.finished, b.opts.runs) }},
	{"finished-big", func(ctx context.Context, b *bench) error {
		return b.finished(ctx, b.opts.finished, b.opts.finished*b.opts.times, b.opts.bigRuns)
	}},
}

// bench is what the scenarios share.
type bench struct {
	*store
	opts     options
	progress func(string)
	report   *report
	// The floor has an account of its own, to be treated like the daemon and yet stay out of its count.
	account, floorAccount *cluster.Account
	// instances names those whose state the account may keep.
	instances   []string
	floorBinary string
	// hasWorkflows says that their CRD has been installed.
	hasWorkflows bool

	scenario string
	serial   int
	cleanups []func()
}

func run(ctx context.Context, opts options, progress func(string)) (*report, error) {
	ctx, cancel := context.WithTimeout(ctx, opts.limit)
	defer cancel()
	b := &bench{opts: opts, progress: progress, report: &report{progress: progress}}
	progress("Starting etcd and kube-apiserver")
	c, err := cluster.StartForBench(ctx, func(string) {})
	if err != nil {
		return b.report, err
	}
	defer c.Stop()
	if err := b.prepare(ctx, c); err != nil {
		return b.report, err
	}
	var errs []error
	for _, s := range scenarios {
		if slices.Contains(opts.only, s.name) && ctx.Err() == nil {
			progress("Scenario " + s.name)
			b.scenario = s.name
			if err := s.run(ctx, b); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", s.name, err))
			}
			b.cleanUp()
		}
	}
	return b.report, errors.Join(append(errs, ctx.Err(), b.report.delivery.check())...)
}

func (b *bench) prepare(ctx context.Context, c *cluster.Cluster) (err error) {
	b.store, err = newStore(ctx, c)
	if err != nil {
		return err
	}
	for _, account := range []**cluster.Account{&b.account, &b.floorAccount} {
		*account, err = c.NewAccount(ctx)
		if err != nil {
			return err
		}
		if err := (*account).Grant(ctx, cluster.WatchRole, ""); err != nil {
			return err
		}
	}
	if b.opts.profile != "" {
		if err := os.MkdirAll(b.opts.profile, 0o750); err != nil {
			return err
		}
	}
	return errors.Join(b.build(ctx), b.install(), b.describe())
}

// build does as the Dockerfile does.
func (b *bench) build(ctx context.Context) (err error) {
	if b.opts.binary != "" {
		b.opts.binary, err = filepath.Abs(b.opts.binary)
		return err
	}
	b.progress("Building jobherald")
	b.opts.binary = filepath.Join(b.Dir, "built")
	_, err = child.Output(ctx, []string{"CGO_ENABLED=0", "GOTMPDIR=" + b.Dir},
		"go", "build", "-C", repo.Path(), "-trimpath", "-ldflags", "-s -w", "-o", b.opts.binary, "./cmd/jobherald")
	return err
}

// install has the daemon and the floor run from copies that have just been written, as after an image is pulled.
// The kernel caches such a file in large pieces, so a process maps more of it than of one that is read from the disk.
func (b *bench) install() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	built := b.opts.binary
	b.opts.binary, b.floorBinary = filepath.Join(b.Dir, "jobherald"), filepath.Join(b.Dir, "floor")
	return errors.Join(copyProgram(built, b.opts.binary), copyProgram(self, b.floorBinary))
}

func copyProgram(from, to string) error {
	program, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, program, 0o700) //nolint:gosec // it is to be run
}

func (b *bench) describe() error {
	version, versionErr := b.Discovery().ServerVersion()
	memory, memoryErr := procMiB("meminfo", "MemTotal")
	if err := errors.Join(versionErr, memoryErr); err != nil {
		return err
	}
	sample, jobBytes, podBytes := newWork("sample", 1000), 0, 0
	for _, w := range sample {
		jobBytes, podBytes = jobBytes+b.job(w, failed).Size(), podBytes+b.pod(w, failed).Size()
	}
	b.report.setting = fmt.Sprintf("%d cores and %.0f GiB (%s/%s, %s) are shared by the daemon, the floor, the receivers, kube-apiserver %s\n"+
		"and etcd, which does not fsync. No controller or kubelet runs. A stored Job has %d bytes on average, and its Pod %d.\n",
		runtime.NumCPU(), memory/1024, runtime.GOOS, runtime.GOARCH, runtime.Version(), version, jobBytes/len(sample), podBytes/len(sample))
	if len(b.opts.env) > 0 {
		b.report.setting += "The daemon has " + strings.Join(b.opts.env, " ") + ".\n"
	}
	if b.opts.profile != "" {
		b.report.setting += "Profiling is on, which costs time and memory.\n"
	}
	return nil
}

// unique returns a name that nothing else in this run has.
func (b *bench) unique(prefix string) string {
	b.serial++
	return fmt.Sprintf("%s-%d", prefix, b.serial)
}

// cleanUp ends what the scenario has started.
func (b *bench) cleanUp() {
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
	b.cleanups = nil
}

// repeat gives each run a machine that the one before has left.
func (b *bench) repeat(runs int, once func(run int) error) error {
	for run := range runs {
		err := once(run)
		b.cleanUp()
		if err != nil {
			return err
		}
	}
	return nil
}

// spread calls do for 0 to count-1: several at once, and with a pause between their starts if there is one.
func spread(ctx context.Context, count, atOnce int, pause time.Duration, do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	began := time.Now()
	for i := range count {
		if due := began.Add(time.Duration(i) * pause); !clock.Sleep(running, time.Until(due)) {
			break
		}
		group.Go(func() error { return do(running, i) })
	}
	return errors.Join(group.Wait(), ctx.Err())
}

// retryOnTimeout repeats a wait that has timed out: a long list of Jobs can take longer than any test would wait.
func retryOnTimeout(ctx context.Context, wait func() error) (err error) {
	for range 4 {
		err = wait()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			break
		}
	}
	return err
}
