package kv

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/watcher/event"
)

// series is the value of a series' key.
type series struct {
	event.Status
	// Instance keeps the installs that share a cluster and a bucket from deleting each other's keys.
	Instance string `json:"instance"`
}

func seriesIn(entry jetstream.KeyValueEntry) (s series) {
	if entry != nil {
		_ = json.Unmarshal(entry.Value(), &s) // a value that is no status has the lowest revision
	}
	return s
}

// PutStatus writes the status, or deletes its key if the series is forgotten. It returns the bucket's revision for a write, or 0.
// isRefused means that the key has a status of a higher revision.
func PutStatus(ctx context.Context, bucket jetstream.KeyValue, leader extension.Leader, status *event.Status) (revision uint64, isRefused bool, err error) {
	value, err := json.Marshal(series{*status, leader.Instance})
	if err != nil {
		return 0, false, err
	}
	isCovered, err := covers(ctx, bucket, leader, status)
	if err != nil {
		return 0, false, err
	}
	revision, err = change(ctx, bucket, seriesKey(status.Cluster, status.SeriesKey), value, func(entry jetstream.KeyValueEntry) edit {
		earlier := seriesIn(entry)
		isOwn := earlier.Instance == leader.Instance
		switch isRefused = false; {
		case !isOwn && (status.Forgotten || !isCovered):
			return keep
		case earlier.Revision > status.Revision:
			isRefused = true
			return keep
		case status.Forgotten:
			return remove
		}
		return put
	})
	return revision, isRefused, err
}

// covers goes by the key of the series' last run where the status cannot show whether the sink's match covers it, as with a selector.
func covers(ctx context.Context, bucket jetstream.KeyValue, leader extension.Leader, status *event.Status) (bool, error) {
	if isKnown := leader.Matches(status); isKnown || status.LastRun == nil {
		return isKnown, nil
	}
	_, err := bucket.Get(ctx, runKey(status.Cluster, status.Namespace, status.LastRun.Name, status.LastRun.UID))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return false, nil
	}
	return err == nil, err
}

// OwnSeries lists those that the leader's install has a key for.
func OwnSeries(ctx context.Context, bucket jetstream.KeyValue, leader extension.Leader) (keys []event.SeriesKey, err error) {
	watcher, err := bucket.Watch(ctx, seriesPrefix(leader.Cluster)+">", jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	defer func() { _ = watcher.Stop() }() // the server forgets an idle consumer by itself
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case entry, isOpen := <-watcher.Updates():
			if !isOpen {
				return nil, errors.New("the list of the bucket's series broke off")
			} else if entry == nil { // it follows the present values
				return keys, nil
			}
			if s := seriesIn(entry); s.Instance == leader.Instance {
				keys = append(keys, s.SeriesKey)
			}
		}
	}
}
