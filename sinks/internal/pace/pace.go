// Package pace keeps every sink for people within its service's rate limits, and within what people can read.
//
// A [Pacer] decides what a destination gets next: single messages while they are few, and digests when they are not.
// A [Limiter] has requests take turns under a limit that several destinations or sinks share, such as that of a token.
// A sink only states its service's limits.
package pace

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

// Expired is the result of a notification that tells people nothing.
const Expired = extension.Skip("an alert that expires is not told")

// Limit is a service's: so many requests in any span of that length.
type Limit struct {
	Requests int
	Per      time.Duration
}

// Readers is what people can follow: Burst posts in a row, and then one each Interval.
type Readers struct {
	Burst    int
	Interval time.Duration
}

// Pacer decides what one destination gets next. It keeps its counts in the sink's notes, so that they outlast a reload and a change of leader.
type Pacer struct {
	// Limit must allow more than Readers does, so that a steady trickle leaves posts over for a storm's digests.
	Limit   Limit
	Readers Readers
	Links   message.Links
	// Fits reports whether the service takes the digest as one post.
	Fits func(message.Digest) bool

	destination string
}

// To returns the pacer of one destination, for a sink that has several.
func (p Pacer) To(destination string) Pacer {
	p.destination = destination
	return p
}

// Post is one message, or a digest of several.
type Post struct {
	Messages []message.Message
	// Digest is nil for a single message, but for a report.
	Digest *message.Digest
	// Indexes has, for each message, its place among those that waited.
	Indexes []int

	// isPartial marks a digest that had no room for all that waited.
	isPartial bool
}

// Single returns the post for a notification that goes alone.
func (p Pacer) Single(envelope extension.Envelope) Post {
	if envelope.Alert.Report != nil {
		return p.report(envelope)
	}
	return Post{Messages: []message.Message{message.Of(envelope, p.Links)}}
}

// Next returns a post for the first of waiting, or a digest of it and those that follow. Pass it to [Pacer.Count] once it is out.
// If the destination can take nothing now, Next returns no post, and the time when it can.
func (p Pacer) Next(memory *extension.Memory, waiting []extension.Envelope) (next Post, notBefore time.Time) {
	used := p.loadUsage(memory)
	if at := used.nextPostAt(p.Limit, p.Readers); at.After(time.Now()) {
		return Post{}, at
	}
	waiting, indexes, areFound := groupOfFirst(waiting)
	switch {
	case areFound && len(waiting) > 1:
		next = p.digest(waiting, 1)
	case len(waiting) <= used.burstLeft(p.Readers), waiting[0].Alert.Report != nil:
		next = p.Single(waiting[0])
	default:
		// One storm may take half of the posts that are left, so that the next is told too.
		next = p.digest(waiting, max((p.Limit.Requests-len(used.Posts))/2, 1))
	}
	next.Indexes = indexes[:len(next.Messages)]
	return next, time.Time{}
}

// groupOfFirst returns those of waiting that may share a post with the first, and their indexes.
// Alerts that were found open have posts of their own, so that no news is lost among them. So has each report.
func groupOfFirst(waiting []extension.Envelope) (group []extension.Envelope, indexes []int, areFound bool) {
	areFound = waiting[0].Alert.Found
	if waiting[0].Alert.Report != nil {
		return waiting[:1], []int{0}, false
	}
	isBehind := map[string]bool{} // by key: an earlier notification of the alert is left out
	for i, envelope := range waiting {
		if n := envelope.Alert; n.Found != areFound || n.Report != nil || isBehind[n.Key] {
			isBehind[n.Key] = true
		} else {
			group, indexes = append(group, envelope), append(indexes, i)
		}
	}
	return group, indexes, areFound
}

// Count records that a post has gone out.
func (p Pacer) Count(memory *extension.Memory, post Post) {
	used := p.loadUsage(memory)
	used.Posts = append(used.Posts, time.Now().UTC())
	if !post.isPartial { // so that the rest of a digest follows at once
		used.RestedAt = used.RestedAt.Add(p.Readers.Interval)
	}
	p.saveUsage(memory, used)
}

// SendBatch calls send once at most, so that what arrives meanwhile can join the next post.
// send says whether the post counts against the limit, which one that fails for only some of its readers does.
func (p Pacer) SendBatch(batch extension.Batch, send func(Post) (wentOut bool, err error)) []error {
	results := slices.Repeat([]error{extension.Wait{}}, len(batch.Envelopes))
	ready, indexes := selectReady(batch.Envelopes, results)
	if len(ready) == 0 {
		return results
	}
	post, notBefore := p.Next(batch.Memory, ready)
	if !notBefore.IsZero() {
		results[indexes[0]] = extension.Wait{Until: notBefore}
		return results
	}
	wentOut, err := send(post)
	if wentOut {
		p.Count(batch.Memory, post)
	}

	// Once a notification has failed, the later ones of its alert wait.
	failed := map[string]bool{}
	for _, i := range post.Indexes {
		if key := ready[i].Alert.Key; !failed[key] {
			results[indexes[i]], failed[key] = err, err != nil
		}
	}
	return results
}

// selectReady skips what needs no post, and returns what may go into the next, with its indexes.
// A digest has no order, so it never holds both an alert's trouble and its end.
func selectReady(envelopes []extension.Envelope, results []error) (ready []extension.Envelope, indexes []int) {
	type seen struct{ trouble, end bool }
	byKey := map[string]seen{}
	for i, envelope := range envelopes {
		action := envelope.Alert.Action
		has, isLater := byKey[envelope.Alert.Key]
		if action == alert.Expire && !isLater {
			results[i] = Expired
			continue
		}
		// An expiry counts as both, so that it waits until it is the first of its alert.
		isTrouble := action.Raises() || action == alert.Expire
		has = seen{trouble: has.trouble || isTrouble, end: has.end || action.Ends()}
		byKey[envelope.Alert.Key] = has
		if !has.trouble || !has.end {
			ready, indexes = append(ready, envelope), append(indexes, i)
		}
	}
	return ready, indexes
}
