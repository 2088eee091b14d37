package queue

import (
	"errors"
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

func failureIn(namespace, job string) *event.Event {
	return new(event.New(namespace+job, event.JobFailed, time.Now(), event.Data{Job: &event.Job{Namespace: namespace, Name: job}}))
}

func TestPendingEventsAreCountedByNamespace(t *testing.T) {
	q := newIdleQueue("a", &Encoder{})
	q.Add(Entry{Event: failureIn("data", "a")})
	q.Add(Entry{Event: new(event.New("storm", event.AlertStorm, time.Now(), event.Data{Series: &event.Series{Namespace: "data"}}))})
	q.Add(Entry{Event: failureIn("data", "dead"), MatchErr: errors.New("no such key")})
	q.Add(Entry{Event: failureIn("shop", "dead"), MatchErr: errors.New("no such key")})
	if data, shop := q.PendingIn("data"), q.PendingIn("shop"); data != 2 || shop != 0 {
		t.Errorf("%d and %d are pending, want 2 and 0", data, shop)
	}
	q.Discard()
	if len(q.backlog.tenants) != 1 || q.PendingIn("shop") != 0 {
		t.Errorf("a namespace with no events is kept: %v", q.backlog.tenants)
	}
}

func TestNothingIsDueUntilEveryHoldIsReleased(t *testing.T) {
	q := newIdleQueue("a", &Encoder{})
	first, second := q.Hold(), q.Hold()
	q.Add(Entry{Event: failureIn("data", "a")})
	first()
	first()
	if to, _ := q.next(time.Now()); to != nil {
		t.Fatal("an attempt may begin under a hold")
	}
	woken := q.nextChange()
	second()
	<-woken
	if to, _ := q.next(time.Now()); to == nil {
		t.Error("no attempt may begin after the hold")
	}
}
