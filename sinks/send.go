package sinks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/sinks/internal/ability"
)

const maxErrorBytes = 500

// result is what became of one event in an attempt. The zero value is a delivery.
type result struct {
	failure *Error // short, and safe to log and save
	refused bool   // the failure is that the Job may not have it sent there
	skipped ability.Skip
	wait    *ability.Wait
}

// attempt calls the sink once, and returns a result for each item.
func (r *route) attempt(ctx context.Context, items []*item, memory *ability.Memory) []result {
	if r.batcher != nil {
		return r.sendBatch(ctx, items, memory)
	}
	letter, err := items[0].letter()
	if err != nil {
		return []result{r.resultOf(&Error{Class: Rejected, Err: err})}
	}
	return []result{r.send(ctx, Delivery{Event: letter.Event, Body: items[0].body, Hints: Hints(letter.Hints)})}
}

func (r *route) sendBatch(ctx context.Context, items []*item, memory *ability.Memory) []result {
	batch := ability.Batch{Listed: r.Events, Memory: memory}
	for i, it := range items {
		letter, err := it.letter()
		if err != nil {
			results := slices.Repeat([]result{{wait: &ability.Wait{}}}, len(items))
			results[i] = r.resultOf(&Error{Class: Rejected, Err: err})
			return results
		}
		batch.Letters = append(batch.Letters, letter)
	}
	var errs []error
	if err := guarded(ctx, func() error { errs = r.batcher.SendBatch(ctx, batch); return nil }); err != nil {
		errs = slices.Repeat([]error{err}, len(items))
	}
	results := make([]result, len(items))
	for i := range results {
		results[i] = r.resultOf(errs[i])
	}
	return results
}

func (r *route) send(ctx context.Context, delivery Delivery) result {
	return r.resultOf(guarded(ctx, func() error { return r.sink.Send(ctx, delivery) }))
}

func (r *route) resultOf(err error) result {
	if err == nil {
		return result{}
	}
	if skipped, ok := errors.AsType[ability.Skip](err); ok {
		return result{skipped: skipped}
	}
	if wait, ok := errors.AsType[ability.Wait](err); ok {
		return result{wait: &wait}
	}
	failure := &Error{Class: TryLater, Err: errors.New(clip(r.block.Redact(err.Error()), maxErrorBytes))}
	if known, ok := errors.AsType[*Error](err); ok {
		failure.Class, failure.RetryAfter = known.Class, known.RetryAfter
	}
	_, refused := errors.AsType[ability.Refusal](err)
	if refused {
		failure.Class = Rejected
	}
	return result{failure: failure, refused: refused}
}

// guarded sends nothing once ctx has ended, and keeps an event that makes a sink panic from crashing every leader that loads it.
func guarded(ctx context.Context, send func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &Error{Class: Rejected, Err: fmt.Errorf("the sink panicked: %v", cause)}
		}
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	return send()
}

func clip(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}
