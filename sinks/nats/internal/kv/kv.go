// Package kv keeps each run's latest event and each series' status in a JetStream bucket.
//
// Every write names the revision that it has read. So a repeat, a redelivery or a leader that has lost its Lease cannot replace
// what is newer, however long after the bucket has forgotten the message's ID.
package kv

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/watcher/event"
)

// attempts is for a key that changes between a read and its write, or whose read comes from a server that lags.
const attempts = 5

var notInToken = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Token makes a name one part of a key or a subject. An owner's name is whatever the Job's author wrote, so more than dots must go.
func Token(name string) string {
	const maxLength = 253 // the longest name of a real object
	if name == "" {
		return "_"
	}
	name = notInToken.ReplaceAllString(name, "_")
	return name[:min(len(name), maxLength)]
}

// runKey is run.CLUSTER.NAMESPACE.NAME.UID.
func runKey(cluster, namespace, name, uid string) string {
	return strings.Join([]string{"run", Token(cluster), Token(namespace), Token(name), Token(uid)}, ".")
}

func seriesPrefix(cluster string) string { return "series." + Token(cluster) + "." }

// seriesKey is series.CLUSTER.NAMESPACE.KIND.NAME. A name from an annotation may have both dots and underscores, so its dots become "=".
func seriesKey(cluster string, key event.SeriesKey) string {
	name := Token(key.Name)
	if key.Kind == event.SeriesNamed {
		name = strings.ReplaceAll(key.Name, ".", "=")
	}
	return seriesPrefix(cluster) + Token(key.Namespace) + "." + Token(string(key.Kind)) + "." + name
}

// edit is what a change does to a key.
type edit int

const (
	keep edit = iota
	put
	remove
)

// change reads the key, and does what decide makes of its entry, which is nil if there is none. It returns the revision that it has put, or 0.
func change(ctx context.Context, bucket jetstream.KeyValue, key string, value []byte, decide func(jetstream.KeyValueEntry) edit) (uint64, error) {
	for range attempts {
		var revision uint64
		entry, err := bucket.Get(ctx, key)
		if errors.Is(err, jetstream.ErrKeyNotFound) {
			entry = nil
		} else if err != nil {
			return 0, err
		}
		switch edit := decide(entry); {
		case edit == keep:
			return 0, nil
		case edit == remove:
			err = bucket.Delete(ctx, key, jetstream.LastRevision(entry.Revision()))
		case entry == nil:
			revision, err = bucket.Create(ctx, key, value)
		default:
			revision, err = bucket.Update(ctx, key, value, entry.Revision())
		}
		if !errors.Is(err, jetstream.ErrKeyExists) && !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			return revision, err
		}
	}
	return 0, fmt.Errorf("a key has changed under each of %d writes", attempts)
}
