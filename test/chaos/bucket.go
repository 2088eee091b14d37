package main

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/broker"
	"github.com/jobherald/jobherald/watcher/event"
)

// bucket is a NATS cluster of three, and a service that watches every run's key there for the whole time.
type bucket struct {
	servers broker.Cluster
	kv      jetstream.KeyValue
	// stopped is the server that was leading when it was taken down.
	stopped       *broker.Broker
	leadersLost   int
	lastLeaderErr error

	mu sync.Mutex
	// verdicts has the first that the service has seen of each run, by its UID.
	verdicts  map[string]event.Event
	takenBack int
}

// watch returns once the service is watching, which it does until ctx ends.
func (b *bucket) watch(ctx context.Context) (err error) {
	b.verdicts = map[string]event.Event{}
	if b.kv, err = broker.OpenBucket(ctx, b.servers.URL()); err != nil {
		return err
	}
	return broker.WatchRuns(ctx, b.kv, b.take)
}

func (b *bucket) take(value []byte) {
	var e event.Event
	_ = json.Unmarshal(value, &e) // what is no event is no verdict either
	b.mu.Lock()
	defer b.mu.Unlock()
	switch first, hasEnded := b.verdicts[e.JobUID()]; {
	case hasEnded && (first.ID != e.ID || first.Type != e.Type):
		b.takenBack++
	case e.Type.IsVerdict():
		b.verdicts[e.JobUID()] = e
	}
}

func (b *bucket) stopLeader(ctx context.Context) {
	if b.stopped, b.lastLeaderErr = b.servers.BucketLeader(ctx); b.lastLeaderErr == nil {
		b.stopped.Stop()
		b.leadersLost++
	}
}

func (b *bucket) startAgain() error {
	if b.lastLeaderErr != nil {
		return b.lastLeaderErr
	}
	return b.stopped.Start()
}

// bucketTally compares the bucket with what was expected. Its tally is of the verdicts that a caller finds who comes after the end.
type bucketTally struct {
	tally
	// unseen counts the verdicts that the service has not been given, and wrongSeries the statuses that are not as the runs have ended.
	unseen, takenBack, wrongSeries, leadersLost int
}

// count lets the statuses and the service catch up, if patient.
func (b *bucket) count(ctx context.Context, expectations []expectation, isPatient bool) (t bucketTally, err error) {
	_ = await.Until(ctx, "the bucket", func() error { // what is still wrong then is the result
		t, err = b.countNow(ctx, expectations)
		return errors.Join(err, await.That(!isPatient || t.lost+t.unseen+t.wrongSeries == 0, "it has %+v", t))
	})
	return t, err
}

// read returns all that the bucket holds now.
func (b *bucket) read(ctx context.Context) (runs []event.Event, statuses []event.Status, err error) {
	watcher, err := b.kv.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, nil, err
	}
	for entry := <-watcher.Updates(); entry != nil; entry = <-watcher.Updates() {
		var e event.Event
		var status event.Status
		if json.Unmarshal(entry.Value(), &e) == nil && e.Data.Job != nil {
			runs = append(runs, e)
		} else if json.Unmarshal(entry.Value(), &status) == nil {
			statuses = append(statuses, status)
		}
	}
	return runs, statuses, watcher.Stop()
}

// openAlerts names the series that have one.
func (b *bucket) openAlerts(ctx context.Context) (series []string, err error) {
	_, statuses, err := b.read(ctx)
	for _, status := range statuses {
		if status.Alert != nil {
			series = append(series, status.Name)
		}
	}
	return series, err
}

func (b *bucket) countNow(ctx context.Context, expectations []expectation) (bucketTally, error) {
	runs, statuses, err := b.read(ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	t := bucketTally{takenBack: b.takenBack, leadersLost: b.leadersLost}
	var verdicts []expectation
	endsFailing := map[string]bool{}
	for _, run := range expectations {
		run.events = []event.Type{run.verdict}
		verdicts, endsFailing[run.series] = append(verdicts, run), run.verdict == event.JobFailed
		if b.verdicts[run.uid].Type != run.verdict {
			t.unseen++
		}
	}
	for _, status := range statuses {
		if status.Running+status.Queued > 0 || (status.State == event.StateFailing) != endsFailing[status.Name] {
			t.wrongSeries++
		}
	}
	t.tally = count(verdicts, runs)
	return t, err
}

func (t bucketTally) check() error {
	return await.That(t.lost+t.wrong+t.unseen+t.takenBack+t.wrongSeries == 0,
		"the bucket has %d verdicts lost, %d wrong and %d taken back, and %d wrong series; its watcher has missed %d", t.lost, t.wrong, t.takenBack, t.wrongSeries, t.unseen)
}
