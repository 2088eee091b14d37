package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/watcher/event"
)

// waits has a daemon write each database, and `jobherald serve` answer from it.
func (b *bench) waits(ctx context.Context) error {
	return errors.Join(
		b.repeat(b.opts.runs, func(int) error { return b.waitsOn(ctx, sqliteName) }),
		b.repeat(b.opts.runs, func(int) error { return b.waitsOn(ctx, postgresName) }))
}

func (b *bench) waitsOn(ctx context.Context, database string) error {
	db, err := b.newDatabase(ctx, database)
	if err != nil {
		return err
	}
	count := b.opts.open
	failing, in := newWork(b.unique(b.scenario), min(b.opts.steady, count)), b.newInbox()
	in.sink += ", " + db.Sink("history")
	if err := b.reset(ctx, failing); err != nil {
		return err
	}
	r, err := b.startFresh(ctx, in)
	if err != nil {
		return err
	}
	if err := b.probe(ctx, r); err != nil {
		return err
	}
	api, err := b.serve(ctx, db)
	if err != nil {
		return err
	}
	// The streams must start after the probe's verdict.
	err = api.Until(ctx, "the probe", func() error { return api.read(ctx, "runs?outcome=failed", "application/json", expectFailure) })
	if err != nil {
		return err
	}
	before, err := procMiB(filepath.Join(api.process.id, "status"), "VmRSS")
	if err != nil {
		return err
	}
	open, err := api.openAll(ctx, count, failing)
	b.cleanups = append(b.cleanups, open.close)
	if err != nil {
		return err
	}

	sent := make([]time.Time, len(failing))
	err = spread(ctx, len(failing), writers, steadyInterval, func(ctx context.Context, i int) (err error) {
		in.expect(failing[i], event.JobFailed)
		sent[i], err = b.fail(ctx, failing[i])
		return err
	})
	if err != nil {
		return err
	}
	if err := errors.Join(open.answered.Wait(), in.await(ctx)); err != nil {
		return err
	}
	peak, err := api.process.peakMiB()
	if err != nil {
		return err
	}
	var waits, hooks, streams []float64
	for i, w := range failing {
		waits, hooks = append(waits, open.waits[i].Sub(sent[i]).Seconds()*1000), append(hooks, in.failedAt(w).Sub(sent[i]).Seconds()*1000)
		for _, arrivals := range open.streams {
			streams = append(streams, arrivals[i].Sub(sent[i]).Seconds()*1000)
		}
	}
	name := fmt.Sprintf("%d waits and %[1]d streams, %s: ", count, database)
	b.report.add(name+"more RSS for the waits", "MiB", open.peakWithWaits-before, none, atMost(64))
	b.report.add(name+"more RSS for the streams", "MiB", peak-open.peakWithWaits, none, atMost(64))
	b.report.add(name+"a wait's median, against the webhook's", "ms", median(waits), median(hooks), atMost(250))
	b.report.add(name+"a wait's p99, against the webhook's", "ms", percentile(waits, 99), percentile(hooks, 99), atMost(250))
	b.report.add(name+"a stream's median", "ms", median(streams), none, target{})
	_, err = r.finish(ctx)
	return errors.Join(err, api.Terminate())
}

func (api servedAPI) read(ctx context.Context, route, accept string, take func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.url+"/api/v1/"+route, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", accept)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", route, response.Status)
	}
	return take(response.Body)
}

func expectFailure(body io.Reader) error {
	text, err := io.ReadAll(body)
	return errors.Join(err, await.That(bytes.Contains(text, []byte(`"outcome":"failed"`)), "no run has failed in %s", text))
}

// openRequests has, by Job, when its wait was answered and when each stream had its verdict.
type openRequests struct {
	waits    []time.Time
	streams  [][]time.Time
	answered errgroup.Group
	close    func()
	// peakWithWaits is the server's peak RSS before the first stream, in MiB.
	peakWithWaits float64
}

// openAll opens count waits, some of them for the failing Jobs, and count streams of every failure.
func (api servedAPI) openAll(ctx context.Context, count int, failing []work) (*openRequests, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	open := &openRequests{waits: make([]time.Time, len(failing)), streams: make([][]time.Time, count)}
	var unanswered errgroup.Group
	open.close = func() {
		cancel()
		_, _ = open.answered.Wait(), unanswered.Wait()
	}
	index := map[string]int{}
	for i, w := range failing {
		index[w.subject()] = i
	}
	for i := range count {
		if i < len(failing) {
			open.answered.Go(func() error {
				err := api.read(ctx, "runs/"+string(uidOf(failing[i].name))+"?wait=10m", "application/json", expectFailure)
				open.waits[i] = time.Now()
				return err
			})
		} else {
			unanswered.Go(func() error {
				return api.read(ctx, fmt.Sprintf("runs/never-%d?wait=10m", i), "application/json", expectFailure)
			})
		}
	}
	err := api.awaitOpen(ctx, count)
	if err == nil {
		open.peakWithWaits, err = api.process.peakMiB()
	}
	if err != nil {
		return open, err
	}
	for i := range count {
		open.streams[i] = make([]time.Time, len(failing))
		started := make(chan struct{})
		open.answered.Go(func() error {
			return api.read(ctx, "events?type=job.failed", "text/event-stream", func(body io.Reader) error {
				close(started)
				return noteArrivals(body, index, open.streams[i])
			})
		})
		select {
		case <-started:
		case <-time.After(silence):
			return open, fmt.Errorf("stream %d did not open: %s", i, api.Stderr.Tail())
		}
	}
	return open, api.awaitOpen(ctx, 2*count)
}

func (api servedAPI) awaitOpen(ctx context.Context, count int) error {
	return api.Until(ctx, "the requests", func() error {
		got, err := api.Metric(ctx, "jobherald_api_open_requests")
		return errors.Join(err, await.That(got == float64(count), "%v are open", got))
	})
}

// noteArrivals does not decode the events, since it shares the cores with what is measured.
func noteArrivals(stream io.Reader, index map[string]int, arrivals []time.Time) error {
	lines := bufio.NewScanner(stream)
	for missing := len(arrivals); missing > 0; {
		if !lines.Scan() {
			return errors.Join(fmt.Errorf("a stream ended without %d events", missing), lines.Err())
		}
		_, rest, isEvent := bytes.Cut(lines.Bytes(), []byte(`"subject":"`))
		if !isEvent {
			continue
		}
		subject, _, _ := bytes.Cut(rest, []byte(`"`))
		i, isExpected := index[string(subject)]
		if !isExpected || !arrivals[i].IsZero() {
			return fmt.Errorf("a stream has %s twice, or uncalled for", subject)
		}
		arrivals[i] = time.Now()
		missing--
	}
	return nil
}
