package dispatch_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// batched panics on a batch that holds an event whose ID starts with "poison".
type batched struct{ *scripted }

func (b batched) SendBatch(ctx context.Context, batch extension.Batch) []error {
	for _, envelope := range batch.Envelopes {
		if strings.HasPrefix(envelope.Event.ID, "poison") {
			panic("poison")
		}
	}
	b.batches.Add(1)
	errs := make([]error, len(batch.Envelopes))
	for i, envelope := range batch.Envelopes {
		errs[i] = b.Send(ctx, sinks.Delivery{Event: envelope.Event})
	}
	return errs
}

func TestAPanicInABatchCostsOnlyTheEventsThatCauseIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, "name: a, batched: {}")
		for i := range 200 {
			h.accept(fmt.Sprint("job", i), event.JobStarted, event.JobFailed)
			if i == 30 || i == 150 {
				h.accept(fmt.Sprint("poison", i), event.JobFailed)
			}
		}
		_, taken := h.run().sinks[0].seen()
		h.wantBacklog(0, 0, 2, 0)
		started := map[string]bool{}
		for _, id := range taken {
			job, eventType, _ := strings.Cut(id, "-")
			if started[job] != (eventType == "failed") {
				t.Errorf("%s came twice or out of order", id)
			}
			started[job] = true
		}
		// One at a time, a storm would take Slack many minutes.
		if batches := h.sinks[0].batches.Load(); len(taken) != 400 || batches > 40 {
			t.Errorf("%d events were taken in %d batches", len(taken), batches)
		}
	})
}
