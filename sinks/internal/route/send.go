package route

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
)

var errPanicked = errors.New("the sink panicked")

// Result is what became of one event in an attempt. The zero value is a delivery.
type Result struct {
	Failure  *sinks.Error // short, and safe to log and save
	Refused  bool         // the failure is that the Job may not have it sent there
	Panicked bool         // the failure is that the sink panicked, which in a batch any of the events may have caused
	Skipped  extension.Skip
	Wait     *extension.Wait
	SentTo   extension.SentTo
}

// Send calls the sink once with one event.
func (r *Route) Send(ctx context.Context, envelope extension.Envelope) Result {
	return r.ResultOf(guarded(ctx, func() error { return r.sink.Send(ctx, r.WithURL(envelope).Delivery) }))
}

// Deliver is Send for an event from the queue, which a sink for people takes as a notification.
func (r *Route) Deliver(ctx context.Context, envelope extension.Envelope) Result {
	if !r.IsForPeople() || r.notifier == nil {
		return r.Send(ctx, envelope)
	}
	return r.ResultOf(guarded(ctx, func() error { return r.notifier.Notify(ctx, r.WithURL(r.withAlert(envelope)), r.Memory) }))
}

// SendBatch calls a sink that takes batches once, and returns a result for each envelope.
func (r *Route) SendBatch(ctx context.Context, envelopes []extension.Envelope) []Result {
	return r.sendBatch(ctx, envelopes, r.Memory)
}

// SendSample sends one notification past the queue, to a sink that takes batches, as if it had been sent nothing before.
func (r *Route) SendSample(ctx context.Context, envelope extension.Envelope) Result {
	for {
		result := r.sendBatch(ctx, []extension.Envelope{envelope}, extension.NewMemory(func() {}))[0]
		if result.Wait == nil {
			return result
		}
		clock.Sleep(ctx, time.Until(result.Wait.Until))
	}
}

func (r *Route) sendBatch(ctx context.Context, envelopes []extension.Envelope, memory *extension.Memory) []Result {
	for i := range envelopes {
		envelopes[i] = r.WithURL(r.withAlert(envelopes[i]))
	}
	batch := extension.Batch{Envelopes: envelopes, Memory: memory}
	var errs []error
	err := guarded(ctx, func() error { errs = r.batcher.SendBatch(ctx, batch); return nil })
	if err != nil {
		errs = slices.Repeat([]error{err}, len(envelopes))
	}
	results := make([]Result, len(envelopes))
	for i := range results {
		results[i] = r.ResultOf(errs[i])
	}
	return results
}

// ResultOf classifies err, and takes the sink's secrets out of its text.
func (r *Route) ResultOf(err error) Result {
	if err == nil {
		return Result{}
	}
	if skipped, ok := errors.AsType[extension.Skip](err); ok {
		return Result{Skipped: skipped}
	}
	if sentTo, ok := errors.AsType[extension.SentTo](err); ok {
		return Result{SentTo: sentTo}
	}
	if wait, ok := errors.AsType[extension.Wait](err); ok {
		return Result{Wait: &wait}
	}
	failure := &sinks.Error{Class: sinks.TryLater, Err: errors.New(ClipError(r.Settings.Redact(err.Error())))}
	if known, ok := errors.AsType[*sinks.Error](err); ok {
		failure.Class, failure.RetryAfter = known.Class, known.RetryAfter
	}
	_, refused := errors.AsType[extension.Refusal](err)
	if refused {
		failure.Class = sinks.Rejected
	}
	return Result{Failure: failure, Refused: refused, Panicked: errors.Is(err, errPanicked)}
}

// guarded sends nothing once ctx has ended, and keeps an event that makes a sink panic from crashing every leader that loads it.
func guarded(ctx context.Context, send func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &sinks.Error{Class: sinks.Rejected, Err: fmt.Errorf("%w: %v", errPanicked, cause)}
		}
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	return send()
}

const maxErrorBytes = 500

// ClipError bounds an error's text, which goes into the saved state.
func ClipError(text string) string {
	return clip.Bytes.Prefix(text, maxErrorBytes)
}
