package extension

import (
	"context"
	"iter"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Runnable is a sink with work that only the leader does.
type Runnable interface {
	// Lead runs while this replica leads, until ctx ends. After a reload it begins only when that of the old sink has returned.
	Lead(ctx context.Context, leader Leader)
}

// Leader is the replica that a Runnable or a StatusKeeper works for.
type Leader struct {
	Cluster string
	// Instance is the "namespace/name" that the replicas of one install share.
	Instance string
	Memory   *Memory
	// CaughtUp is closed once the watcher's feeds have caught up. Until then Open yields nothing, and Alert may miss one.
	CaughtUp <-chan struct{}

	// Lag says what the sink has yet to be given.
	Lag func() Lag
	// LongestWait is how long the oldest pending event has waited, or zero.
	LongestWait func() time.Duration
	// AwaitEvents returns once the sink's queue holds no event from before the call, or with the error of ctx.
	AwaitEvents func(ctx context.Context) error
	// Matches reports whether the sink's match is known to cover the series. If not, only an event can show that it does.
	Matches func(*event.Status) bool

	// Open yields a reminder of each alert that the sink has open, but those that have a notification pending. Their events must not be changed.
	// It makes each one when that is asked for and holds no lock in between, so a loop over it may take its time.
	Open iter.Seq[Envelope]
	// ShowMarks queues an [alert.Suppress] for each of the same for which isOutdated, which must be quick, is true.
	ShowMarks func(isOutdated func(Envelope) bool)
	// Alert returns the open alert that has this ID, or nil. key is the one under which the sink has it, or empty if the sink does not.
	Alert func(id string) (alert *event.AlertDetail, key string)
	// Actor saves what people ask through the sink.
	Actor event.Actor

	// ShowProblem logs what is wrong apart from deliveries, and has `jobherald status` show it until it is called with nil.
	ShowProblem func(error)
	// ShowPause has a pause that the sink keeps by itself shown like one of the queue's. It holds back no attempt.
	ShowPause func(until time.Time, cause error)
	// Resumed signals that every pause is to end.
	Resumed <-chan struct{}
}

// Lag is zero for a sink that has been given all that has happened in the cluster until a moment ago.
type Lag struct {
	// IsBlind means that the leader does not see all that it should.
	IsBlind bool
	// IsBehind means that events or statuses have waited for long, or that all statuses are being given out again.
	IsBehind       bool
	HasDeadLetters bool
}
