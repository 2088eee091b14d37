package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/event"
)

// The manual states these limits.
const (
	mostReportedSeries = 24_000
	mostSilences       = 500
	longestComment     = 300
)

// everyLimit has a leader hold all that the manual allows at once, and then has a new leader load it. There are as many unfinished Jobs as the chart
// is sized for, and as many alerts and silences as fit. Six sinks for people are behind, three of them with full reports. A webhook, NATS and the history are down.
func (b *bench) everyLimit(ctx context.Context) error {
	const name = "Every limit at once"
	instance, in, down := b.unique(b.scenario), b.newInbox(), startInbox()
	down.Close()
	bus, _, busErr := b.startNATS()
	database, db, databaseErr := b.startPostgres(ctx)
	if err := errors.Join(busErr, databaseErr, b.fillSilences(ctx, instance), b.reset(ctx, newWork(b.unique(b.scenario), b.opts.running))); err != nil {
		return err
	}
	in.sink += ", " + down.sinkWith("name: down") + ", " + bus.KVSink("bus") + ", " + db.Sink("history")
	in.watch = "learnDurations: true"
	p, err := b.addPeople(ctx, in, `report: {schedule: "@yearly"}`)
	if err != nil {
		return err
	}
	r, err := b.startReplica(ctx, instance, in)
	if err != nil {
		return err
	}
	bus.Stop()
	database.Stop()
	// So many failures are also more than the alerts, the series and the backlogs have room for.
	for left := b.opts.scaled(mostReportedSeries); left > 0; left -= failuresAtOnce {
		if err := errors.Join(b.failAndDeleteLoneJobs(ctx, min(left, failuresAtOnce), in), in.await(ctx)); err != nil {
			return err
		}
	}
	for _, sink := range []string{"down", "bus", "history"} {
		depth, err := r.Metric(ctx, fmt.Sprintf("jobherald_queue_depth{sink=%q}", sink))
		if err != nil {
			return err
		}
		b.report.add(name+": events in the backlog of the sink "+sink, "", depth, none, atLeast(fullBacklog))
	}
	return b.finishTwiceWithAlerts(ctx, name, instance, r, p, target{})
}

func (b *bench) failAndDeleteLoneJobs(ctx context.Context, count int, in *inbox) error {
	prefix := b.unique(b.scenario)
	return spread(ctx, count, 4, scatteredInterval, func(ctx context.Context, i int) error {
		w := oneOff(fmt.Sprintf("%s-%07d", prefix, i))
		in.expect(w, event.JobStarted, event.JobFailed, event.JobDeleted)
		return b.runBriefly(ctx, w)
	})
}

// fillSilences adds ones that every alert is compared with, and that none matches.
func (b *bench) fillSilences(ctx context.Context, instance string) error {
	silences := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: instance + "-silences"}, Data: map[string]string{}}
	for i := range b.opts.scaled(mostSilences) {
		silences.Data[fmt.Sprint("silence-", i)] = fmt.Sprintf(`{"namespace": %q, "series": "quiet-%d", "endsAt": %q, "comment": %q}`,
			namespace, i, time.Now().AddDate(0, 0, 1).Format(time.RFC3339), strings.Repeat("c", longestComment))
	}
	_, err := b.CoreV1().ConfigMaps(b.account.Namespace).Create(ctx, silences, metav1.CreateOptions{})
	return err
}
