package slack

import (
	"context"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

// batchCall is one call of SendBatch. It makes one post at most, so that what arrives meanwhile can join the next.
type batchCall struct {
	*sink
	secret  string
	memory  *extension.Memory
	results []error
}

// SendBatch skips the events that need no message, and then posts the others to the channel, or failing that to a thread.
func (s *sink) SendBatch(ctx context.Context, batch extension.Batch) []error {
	secret, err := s.secret.Value()
	r := &batchCall{sink: s, secret: secret, memory: batch.Memory, results: slices.Repeat([]error{extension.Wait{}}, len(batch.Envelopes))}
	channelTasks, threadTasks := r.nextTasks(batch)
	switch {
	case err != nil:
		r.fail(slices.Concat(channelTasks, threadTasks), &sinks.Error{Class: sinks.FixSetup, Err: err})
	case len(channelTasks) > 0:
		later := r.postToChannel(ctx, channelTasks)
		if !later.IsZero() && len(threadTasks) > 0 {
			r.postToThread(ctx, threadTasks[0])
		} else if !later.IsZero() {
			r.results[channelTasks[0].index] = extension.Wait{Until: later}
		}
	case len(threadTasks) > 0:
		r.postToThread(ctx, threadTasks[0])
	}
	return r.results
}

// nextTasks returns each alert's next task: those for one channel, and those for threads.
func (r *batchCall) nextTasks(batch extension.Batch) (channelTasks, threadTasks []task) {
	waiting := map[string]bool{}
	for i, envelope := range batch.Envelopes {
		key := envelope.Alert.Key
		if waiting[key] {
			continue
		}
		t := r.plan(envelope, loadNote(r.memory, key))
		t.index = i
		if t.visibility == inThreadUnlessBusy && r.rateLimits.of(r.secret, t.note.Thread.Channel).replies.Tokens() < 1 {
			t.visibility = silent
		}
		switch {
		case t.visibility == silent && !t.updates():
			r.finish(t, extension.Skip(t.why))
			continue
		case t.visibility != inChannel:
			threadTasks = append(threadTasks, t)
		case len(channelTasks) == 0 || t.channel == channelTasks[0].channel:
			channelTasks = append(channelTasks, t)
		}
		waiting[key] = true
	}
	return channelTasks, threadTasks
}

func (r *batchCall) finish(t task, result error) {
	if t.Alert.Action.Ends() {
		t.note = note{}
	}
	t.note.save(r.memory, t.Alert.Key)
	r.results[t.index] = result
}

func (r *batchCall) fail(tasks []task, err error) {
	for _, t := range tasks {
		r.results[t.index] = err
	}
}

// markPosted takes a task whose message is out. One that has yet to update its first message stays in the queue for that.
func (r *batchCall) markPosted(t task) {
	if !t.updates() {
		r.finish(t, nil)
		return
	}
	t.note.PostedID = t.Alert.ID
	t.note.save(r.memory, t.Alert.Key)
}

// noteAfter takes what post returned for the task's own message. One about trouble that is in no thread starts one.
func noteAfter(t task, p post, posted thread) note {
	wasReply := p.thread != thread{}
	switch action := t.Alert.Action; {
	case posted == thread{}:
		return t.note
	case action.Raises():
		return note{Channel: t.channel, Thread: posted}
	case action == alert.Comment:
		return note{Channel: t.note.Channel, Thread: posted}
	case wasReply: // its first message is gone
		return note{}
	}
	return t.note
}

// postToChannel posts the first task, or a digest if there are more than the channel's limit on announcements allows.
// If the channel can take nothing now, it returns when it can.
func (r *batchCall) postToChannel(ctx context.Context, tasks []task) (later time.Time) {
	first := tasks[0]
	to := r.targetFor(first.channel)
	later = readyAt(to.limiter)
	if !later.IsZero() {
		return later
	}
	isDigest, isFallback := len(tasks) > max(int(to.limiter.Tokens()), 1), to.channel != first.channel
	// Fallbacks share a limiter, so each takes its token before it posts. A channel's own limiter is charged only for a post that succeeds.
	if isFallback && !to.limiter.Allow() {
		return readyAt(to.limiter)
	}
	p, takesToken := post{channel: to.channel}, !isFallback
	if isDigest {
		total := len(tasks)
		p.content, tasks = r.digestOf(tasks)
		// What did not fit follows as soon as Slack allows.
		takesToken = takesToken && len(tasks) == total
	} else {
		p.content, tasks = r.render(r.messageOf(first)), tasks[:1]
		if first.note.hasThread() && first.note.Thread.Channel == to.channel {
			p.thread, p.broadcast = first.note.Thread, true
		}
	}
	var all recipients
	for _, t := range tasks {
		all.mentions, all.notes = union(all.mentions, t.mentions...), union(all.notes, t.notes...)
	}
	p.content = p.addressed(all.mentions, slices.Concat(to.notes, all.notes))

	posted, err := r.post(ctx, r.secret, p)
	if err != nil {
		if !r.fallsBack(to.channel, err) {
			r.fail(tasks, err)
		}
		return time.Time{}
	}
	if takesToken {
		to.limiter.Reserve()
	}
	for _, t := range tasks {
		if !isDigest {
			t.note = noteAfter(t, p, posted)
		}
		r.markPosted(t)
	}
	return time.Time{}
}

func (s *sink) digestOf(tasks []task) (c content, named []task) {
	messages := make([]message.Message, len(tasks))
	for i, t := range tasks {
		messages[i] = s.messageOf(t)
	}
	c, indexes := renderDigest(messages)
	for _, i := range indexes {
		named = append(named, tasks[i])
	}
	return c, named
}

// postToThread replies in a thread, or updates its first message. A thread that is gone needs neither.
func (r *batchCall) postToThread(ctx context.Context, t task) {
	p := post{channel: t.note.Thread.Channel, thread: t.note.Thread, replaces: t.visibility == silent}
	limits := r.rateLimits.of(r.secret, p.channel)
	if p.replaces {
		if later := readyAt(limits.updates); !later.IsZero() {
			r.results[t.index] = extension.Wait{Until: later}
			return
		}
		p.content = renderResolved(r.messageOf(t))
	} else {
		p.content = r.renderReply(r.messageOf(t))
		limits.replies.Allow()
	}
	posted, err := r.post(ctx, r.secret, p)
	code := codeOf(err)
	switch {
	case err == nil && p.replaces:
		r.finish(t, nil)
	case err == nil:
		t.note = noteAfter(t, p, posted)
		r.markPosted(t)
	case endsThread(code):
		r.log.Warn("an earlier message can no longer be answered or updated", "job", t.Event.Subject, "channel", p.channel, "code", code)
		t.note.Thread = thread{}
		t.note.save(r.memory, t.Alert.Key) // the notification is planned anew, without a thread
	default:
		r.results[t.index] = err
	}
}
