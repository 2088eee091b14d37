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
	// verdicts has the first that the service has seen of each Job, by its UID.
	verdicts  map[string]event.Event
	takenBack int
}

// watch returns once the service is watching, which it does until ctx ends.
func (b *bucket) watch(ctx context.Context) (err error) {
	b.verdicts = map[string]event.Event{}
	if b.kv, err = broker.OpenBucket(ctx, b.servers.URL()); err != nil {
		return err
	}
	watcher, err := b.kv.Watch(ctx, "run.>")
	if err != nil {
		return err
	}
	go func() {
		for entry := range watcher.Updates() {
			if entry != nil {
				b.take(entry.Value())
			}
		}
	}()
	return nil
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
	// unseen counts the verdicts that the service has not been given, and wrongSeries the statuses that are not as the Jobs have ended.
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

func (b *bucket) countNow(ctx context.Context, expectations []expectation) (bucketTally, error) {
	watcher, err := b.kv.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return bucketTally{}, err
	}
	var values []event.Event
	statuses := map[string]event.Status{}
	for entry := <-watcher.Updates(); entry != nil; entry = <-watcher.Updates() {
		var e event.Event
		var status event.Status
		if json.Unmarshal(entry.Value(), &e) == nil && e.Data.Job != nil {
			values = append(values, e)
		} else if json.Unmarshal(entry.Value(), &status) == nil {
			statuses[status.Name] = status
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	t := bucketTally{takenBack: b.takenBack, leadersLost: b.leadersLost}
	var verdicts []expectation
	for _, job := range expectations {
		verdict, status := job.events[1], statuses[job.name]
		verdicts = append(verdicts, expectation{uid: job.uid, events: []event.Type{verdict}, endedAt: job.endedAt})
		if b.verdicts[job.uid].Type != verdict {
			t.unseen++
		}
		if status.Running+status.Queued > 0 || (status.State == event.StateFailing) != (verdict == event.JobFailed) {
			t.wrongSeries++
		}
	}
	t.tally = count(verdicts, values)
	return t, watcher.Stop()
}

func (t bucketTally) check() error {
	return await.That(t.lost+t.wrong+t.unseen+t.takenBack+t.wrongSeries == 0,
		"the bucket has %d verdicts lost, %d wrong and %d taken back, and %d wrong series; its watcher has missed %d", t.lost, t.wrong, t.takenBack, t.wrongSeries, t.unseen)
}
