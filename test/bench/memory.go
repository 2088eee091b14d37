package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config/clock"
)

// start is what it cost a process to get going.
type start struct{ peak, binary, seconds, relists float64 }

// measureStart runs a replica until it has listed, reported one Job and saved its state.
func (b *bench) measureStart(ctx context.Context, instance string) (s start, err error) {
	r, err := b.startReplica(ctx, instance, b.newInbox())
	if err != nil {
		return s, err
	}
	if err := b.probe(ctx, r); err != nil {
		return s, err
	}
	relists, metricErr := r.Metric(ctx, "jobherald_relists_total")
	binary, binaryErr := r.process.binaryMiB()
	peak, err := r.finish(ctx)
	return start{peak, binary, r.startup.Seconds(), relists}, errors.Join(metricErr, binaryErr, err)
}

func (b *bench) measureFloorStart(ctx context.Context) (start, error) {
	f, err := b.startFloor(ctx, false)
	if err != nil {
		return start{}, err
	}
	defer f.Kill()
	peak, err := f.peakMiB()
	return start{peak: peak, seconds: f.startup.Seconds()}, err
}

// finished grows the finished Jobs from have to want, and starts over them: cold, and from a cursor that is too old.
func (b *bench) finished(ctx context.Context, have, want, runs int) error {
	if have == 0 {
		if err := b.reset(ctx, nil); err != nil {
			return err
		}
	}
	// These save their cursors first, so that the one restart of the API server outdates them all.
	outdated := make([]string, runs)
	for i := range outdated {
		outdated[i] = b.unique(b.scenario + "-relist")
		if _, err := b.measureStart(ctx, outdated[i]); err != nil {
			return err
		}
	}
	if err := b.seedFinished(ctx, have, want); err != nil {
		return err
	}
	return b.repeat(runs, func(run int) error {
		floor, err := b.measureFloorStart(ctx)
		if err != nil {
			return err
		}
		cold, err := b.measureStart(ctx, b.unique(b.scenario+"-cold"))
		if err != nil {
			return err
		}
		b.reportFinished("Cold start", have, want, cold, floor)
		relist, err := b.measureStart(ctx, outdated[run])
		if err != nil {
			return err
		}
		if relist.relists != 1 {
			return fmt.Errorf("jobherald_relists_total is %v after a start from an outdated cursor", relist.relists)
		}
		b.reportFinished("Relist", have, want, relist, floor)
		return b.measureAudit(ctx, have, want)
	})
}

// measureAudit reads the peak while the command runs, since /proc forgets it at the exit.
func (b *bench) measureAudit(ctx context.Context, smaller, count int) error {
	p, err := b.startProcess(ctx, nil, b.opts.binary, "audit", "--kubeconfig", b.AdminKubeconfig(), "-n", namespace, "-o", "json")
	if err != nil {
		return err
	}
	running, stop := p.While(ctx)
	defer stop()
	var peak float64
	for ; running.Err() == nil; clock.Sleep(running, 10*time.Millisecond) {
		now, _ := p.peakMiB()
		peak = max(peak, now)
	}
	seconds, name := time.Since(p.began).Seconds(), func(count int) string { return fmt.Sprintf("Audit of %d finished Jobs", count) }
	// A CronJob cleans up after the other half.
	if found := strings.Count(p.Stdout.String(), `"no-cleanup"`); found < count/2 {
		return fmt.Errorf("audit found %d of %d one-off Jobs: %s", found, count/2, p.Stderr.Tail())
	}
	b.report.add(name(count)+": peak RSS", "MiB", peak, none, target{})
	b.report.add(name(count)+": time", "s", seconds, none, target{})
	if smaller > 0 {
		b.report.add(fmt.Sprint(name(count), ": time, against ", smaller), "s", seconds, b.report.median(name(smaller)+": time"), within(1.1*float64(count/smaller)))
	}
	return nil
}

// seedFinished writes a Job for every ten seconds, back from an hour ago. One in ten has failed.
func (b *bench) seedFinished(ctx context.Context, have, want int) error {
	b.progress(fmt.Sprintf("Seeding %d finished Jobs", want-have))
	all := newWork("finished", want)
	if err := b.withoutAPIServer(ctx, func() error {
		return b.seed(ctx, want-have, func(n int) []operation {
			i := have + n
			return b.putBoth(all[i].createdAt(all[i].created.Add(-time.Hour-time.Duration(want-i)*10*time.Second)), ending(i))
		})
	}); err != nil {
		return err
	}
	page, err := b.BatchV1().Jobs("").List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	if hasAll := page.RemainingItemCount != nil && *page.RemainingItemCount+1 >= int64(want); !hasAll {
		return fmt.Errorf("the API server has fewer than the %d Jobs that were seeded", want)
	}
	return nil
}

func ending(i int) phase {
	if i%10 == 0 {
		return failed
	}
	return succeeded
}

func (b *bench) reportFinished(kind string, have, want int, s, floor start) {
	name := func(count int, figure string) string {
		return fmt.Sprintf("%s over %d finished Jobs: %s", kind, count, figure)
	}
	limit := atMost(64)
	if have > 0 {
		limit = target{}
	}
	b.report.add(name(want, "peak RSS"), "MiB", s.peak, floor.peak, limit)
	b.report.add(name(want, "time"), "s", s.seconds, floor.seconds, target{})
	if have > 0 {
		against := fmt.Sprint(", against ", have)
		b.report.add(name(want, "peak RSS"+against), "MiB", s.peak, b.report.median(name(have, "peak RSS")), within(1.1))
		b.report.add(name(want, "time"+against), "s", s.seconds, b.report.median(name(have, "time")), within(float64(want/have)))
	}
}

// unrelatedPods starts over Pods of no Job. Growth is judged against a tenth of them, since to read any list takes room for a page.
func (b *bench) unrelatedPods(ctx context.Context) error {
	if err := b.reset(ctx, nil); err != nil {
		return err
	}
	all, have := newWork("web", b.opts.pods), 0
	name := func(count int) string { return fmt.Sprintf("%d Pods of no Job: peak RSS", count) }
	for _, want := range []int{0, len(all) / 10, len(all)} {
		if err := errors.Join(b.seed(ctx, want-have, func(i int) []operation { return b.putUnrelatedPod(all[have+i]) }), b.awaitCaches(ctx)); err != nil {
			return err
		}
		if err := b.repeat(b.opts.runs, func(int) error {
			s, err := b.measureStart(ctx, b.unique(b.scenario))
			if err == nil && want == len(all) {
				b.report.add(fmt.Sprint(name(want), ", against ", have), "MiB", s.peak, b.report.median(name(have)), within(1.1))
			} else if err == nil {
				b.report.add(name(want), "MiB", s.peak, none, target{})
			}
			return err
		}); err != nil {
			return err
		}
		have = want
	}
	return nil
}

func (s *store) putUnrelatedPod(w work) []operation {
	pod := s.pod(w, running)
	pod.OwnerReferences[0].APIVersion, pod.OwnerReferences[0].Kind = "apps/v1", "ReplicaSet"
	for key := range w.generatedLabels() {
		delete(pod.Labels, key)
	}
	return []operation{putPod(pod)}
}
