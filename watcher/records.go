package watcher

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/jobherald/jobherald/watcher/internal/detect"
)

// No Job is watched during the search of Events, so with its retries it must end well inside the server's history.
const (
	recordsTime      = 30 * time.Second
	recordsRetryTime = 15 * time.Second
)

// readRecords looks for the endings of vanished Jobs in the Events, which outlive them by about an hour.
// After an error the list of Jobs is made again; once that has gone on too long, it goes without.
func (f *jobFeed) readRecords(ctx context.Context, jobs []*detect.Job) (map[string]*detect.Ending, error) {
	if f.recordsSoughtAt.IsZero() {
		f.recordsSoughtAt = time.Now()
	}
	searching, cancel := context.WithTimeout(ctx, recordsTime)
	defer cancel()
	records, namespaces := map[string]*detect.Ending{}, map[string]bool{}
	for _, job := range jobs {
		records[job.UID], namespaces[job.Namespace] = nil, true
	}
	for namespace := range namespaces {
		switch err := f.searchEvents(searching, namespace, records); {
		case err == nil:
		case apierrors.IsForbidden(err):
			f.warnings.once(readEvents.resource, withoutEvents, "err", readEvents.explain(err, namespace))
		case ctx.Err() != nil || time.Since(f.recordsSoughtAt) < recordsRetryTime:
			return nil, fmt.Errorf("reading Events: %w", err)
		default:
			f.log.Warn("cannot read Events, so Jobs that vanished during an outage are reported as lost", "namespace", namespace, "err", err)
		}
	}
	f.recordsSoughtAt = time.Time{}
	return records, nil
}

// searchEvents fills in the UIDs that records has. It lists the namespace once,
// because the server scans all of its Events for any query.
func (f *jobFeed) searchEvents(ctx context.Context, namespace string, records map[string]*detect.Ending) error {
	for page, err := range f.cluster.events(namespace).Where("involvedObject.kind=Job").Pages(ctx) {
		if err != nil {
			return err
		}
		for _, e := range page.Items {
			if found, wanted := records[string(e.InvolvedObject.UID)]; wanted && found == nil {
				records[string(e.InvolvedObject.UID)] = detect.ReadRecord(e)
			}
		}
	}
	return nil
}
