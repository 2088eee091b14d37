// Package pace keeps a sink for people within its service's rate limit. Notifications go out singly while
// they are few, and as digests when they are not. It does no I/O, and may import alert, extension and message.
package pace

import (
	"slices"
	"sort"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

// Expired is the result of a notification that tells people nothing.
const Expired = extension.Skip("an alert that expires is not told")

// Pacer decides what a sink with one destination posts next.
type Pacer struct {
	Limit Limit
	Links message.Links
	// Fits reports whether the service takes the digest as one post.
	Fits func(message.Digest) bool
}

// Post is one message, or a digest of several.
type Post struct {
	Messages []message.Message
	// Digest is nil for a single message.
	Digest *message.Digest
}

// Single returns the post for a notification that goes alone.
func (p Pacer) Single(envelope extension.Envelope) Post {
	return Post{Messages: []message.Message{message.Of(envelope, p.Links)}}
}

// SendBatch calls send once at most, so that what arrives meanwhile can join the next post.
// send says whether the post counts against the limit, which one that fails for only some of its readers does.
func (p Pacer) SendBatch(batch extension.Batch, send func(Post) (wentOut bool, err error)) []error {
	results := slices.Repeat([]error{extension.Wait{}}, len(batch.Envelopes))
	ready := selectReady(batch.Envelopes, results)
	if len(ready) == 0 {
		return results
	}
	now := time.Now()
	used := loadUsage(batch.Memory, p.Limit, now)
	if at := used.nextPostAt(p.Limit); at.After(now) {
		results[ready[0]] = extension.Wait{Until: at}
		return results
	}

	post, isComplete := p.Single(batch.Envelopes[ready[0]]), true
	if len(ready) > used.singlesLeft(now) {
		for _, i := range ready[1:] {
			post.Messages = append(post.Messages, message.Of(batch.Envelopes[i], p.Links))
		}
		// One storm may take half of the posts that are left, so that the next is told too.
		post = p.digest(post.Messages, max((p.Limit.Posts-len(used.Posts))/2, 1))
		isComplete = len(post.Messages) == len(ready)
	}
	wentOut, err := send(post)
	if wentOut {
		used.add(time.Now(), isComplete)
		used.save(batch.Memory, p.Limit)
	}

	failed := map[string]bool{}
	for _, i := range ready[:len(post.Messages)] {
		if key := batch.Envelopes[i].Alert.Key; !failed[key] {
			results[i], failed[key] = err, err != nil
		}
	}
	return results
}

// selectReady skips what needs no post, and returns the indexes of what may go into the next.
// A digest has no order, so it never holds both an alert's trouble and its end.
func selectReady(envelopes []extension.Envelope, results []error) (ready []int) {
	type progress struct{ hasReady, raises, ends bool }
	byKey := map[string]progress{}
	for i, envelope := range envelopes {
		action, so := envelope.Alert.Action, byKey[envelope.Alert.Key]
		if action == alert.Expire && !so.hasReady {
			results[i] = Expired
			continue
		}
		so = progress{true, so.raises || action.Raises() || action == alert.Expire, so.ends || action.Ends()}
		byKey[envelope.Alert.Key] = so
		if !so.raises || !so.ends {
			ready = append(ready, i)
		}
	}
	return ready
}

// digest names the first of messages, as many as fit. It leaves out links and hints
// if with them all the messages would take more than so many posts: the names matter most.
func (p Pacer) digest(messages []message.Message, posts int) Post {
	count := p.countThatFits(messages)
	if count*posts < len(messages) {
		for i := range messages {
			messages[i].Links, messages[i].Hint = nil, ""
		}
		count = max(p.countThatFits(messages), 1)
	}
	return Post{messages[:count], new(message.DigestOfAll(messages[:count]))}
}

func (p Pacer) countThatFits(messages []message.Message) int {
	return sort.Search(len(messages), func(i int) bool { return !p.Fits(message.DigestOfAll(messages[:i+1])) })
}
