package slack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/pace"
)

// batchCall is one call of SendBatch. It makes one post at most, so that what arrives meanwhile can join the next.
type batchCall struct {
	*sink
	secret  string
	memory  *extension.Memory
	results []error
}

// SendBatch skips the events that need no message. It then posts to the channel, or to a thread while the channel has to wait.
func (s *sink) SendBatch(ctx context.Context, batch extension.Batch) []error {
	secret, err := s.secret.Value()
	b := &batchCall{sink: s, secret: secret, memory: batch.Memory, results: slices.Repeat([]error{extension.Wait{}}, len(batch.Envelopes))}
	if wait := s.awaitButtons(batch); wait != nil {
		b.results[0] = wait
		return b.results
	}
	forChannel, forThreads := b.nextTasks(batch)
	if err != nil {
		b.fail(slices.Concat(forChannel, forThreads), &sinks.Error{Class: sinks.FixSetup, Err: err})
		return b.results
	}
	next, notBefore := b.nextPost(forChannel)
	switch {
	case len(next.Messages) > 0:
		tasks := make([]task, len(next.Indexes))
		for i, index := range next.Indexes {
			tasks[i] = forChannel[index]
		}
		b.postToChannel(ctx, next, tasks)
	case len(forThreads) > 0:
		b.postToThread(ctx, forThreads[0])
	case len(forChannel) > 0:
		b.results[forChannel[0].index] = extension.Wait{Until: notBefore}
	}
	return b.results
}

// nextTasks returns each alert's next task: those for one channel, and those for threads.
func (b *batchCall) nextTasks(batch extension.Batch) (forChannel, forThreads []task) {
	waiting := map[string]bool{}
	for i, envelope := range batch.Envelopes {
		key := envelope.Alert.Key
		if waiting[key] {
			continue
		}
		t := b.plan(envelope, loadNote(b.memory, key))
		t.index, t.controls = i, b.controlsOf(b.memory, t)
		if t.visibility == inThreadUnlessBusy && b.limiter.Check(b.repliesQuota(t)) != nil {
			t.visibility = silent
		}
		switch {
		case t.visibility == silent && !t.updates():
			b.finish(t, extension.Skip(t.whySilent))
			continue
		case t.visibility != inChannel:
			forThreads = append(forThreads, t)
		case len(forChannel) == 0 || t.channel == forChannel[0].channel:
			forChannel = append(forChannel, t)
		}
		waiting[key] = true
	}
	return forChannel, forThreads
}

func (b *batchCall) nextPost(forChannel []task) (next pace.Post, notBefore time.Time) {
	if len(forChannel) == 0 {
		return next, notBefore
	}
	waiting := make([]extension.Envelope, len(forChannel))
	for i, t := range forChannel {
		waiting[i] = t.Envelope
	}
	return b.pacer.To(forChannel[0].channel).Next(b.memory, waiting)
}

// postToChannel posts what the pacer has made of tasks. If Slack refuses their channel, it posts to the sink's own.
func (b *batchCall) postToChannel(ctx context.Context, next pace.Post, tasks []task) {
	channel := tasks[0].channel
	p := b.compose(next, tasks, channel)
	p.mayBeRefused = b.mayBeRefused(channel)
	posted, err := b.post(ctx, b.secret, p)
	b.noteWhetherWorks(channel, err)
	if code := codeOf(err); isAboutChannel(code) && channel != b.channel {
		b.log.Warn("Slack refuses a channel; its messages go to the sink's own", "channel", channel, "instead", b.channel, "err", err)
		p = b.compose(next, tasks, b.channel, fmt.Sprintf("This was meant for %s, which Slack refused (%s): %s.", channel, code, advice(code, channel)))
		p.isFallback = true
		posted, err = b.post(ctx, b.secret, p)
	}
	if err != nil {
		b.fail(tasks, err)
		return
	}
	b.pacer.To(channel).Count(b.memory, next)
	for _, t := range tasks {
		if next.Digest == nil {
			t.note = noteAfter(t, p, posted)
		} else if t.Alert.Action.Raises() {
			t.note.InDigest = true
		}
		b.markPosted(t, p)
	}
}

// compose makes the request that shows next in a channel, and in the alert's thread if that is there too.
func (s *sink) compose(next pace.Post, tasks []task, channel string, warnings ...string) post {
	first := tasks[0]
	p := post{channel: channel, namespace: first.Event.Data.Namespace()}
	if next.Digest != nil {
		p.content = renderDigest(next)
	} else {
		p.content = s.render(next.Messages[0])
		if first.note.hasThread() && first.note.Thread.Channel == channel {
			p.thread, p.broadcast = first.note.Thread, true
		} else if first.Alert.Action.Raises() && len(first.controls) > 0 {
			p.controls = &first.controls
		}
	}
	var mentions []string
	for _, t := range tasks {
		mentions, warnings = union(mentions, t.mentions...), union(warnings, t.warnings...)
	}
	p.content = p.addressed(mentions, warnings)
	return p
}

// postToThread replies in a thread, or updates its first message. A thread that is gone needs neither.
func (b *batchCall) postToThread(ctx context.Context, t task) {
	if t.visibility == inThreadUnlessBusy && !b.limiter.Allow(b.repliesQuota(t)) {
		b.finish(t, extension.Skip(t.whySilent))
		return
	}
	next := b.pacer.Single(t.Envelope)
	p := post{channel: t.note.Thread.Channel, namespace: t.Event.Data.Namespace(), thread: t.note.Thread, replaces: t.visibility == silent}
	p.isFallback = p.channel != t.channel
	// In line behind other channels' updates, one would delay its own channel's next failure.
	switch wait := b.limiter.Check(updatesPerToken.For(b.secret)); {
	case !p.replaces:
		p.content = b.renderReply(next.Messages[0])
	case wait != nil:
		b.results[t.index] = wait
		return
	case t.replaces():
		p.content = renderDefault(next.Messages[0])
	}
	if p.replaces && t.note.Controls != t.controls.digest() {
		p.controls = &t.controls
	}
	posted, err := b.post(ctx, b.secret, p)
	switch code := codeOf(err); {
	case err == nil && p.replaces:
		t.note.Controls = t.controls.digest()
		b.finish(t, p.result())
	case err == nil:
		t.note = noteAfter(t, p, posted)
		b.markPosted(t, p)
	case endsThread(code):
		b.log.Warn("an earlier message can no longer be answered or updated", "job", t.Event.Subject, "channel", p.channel, "code", code)
		t.note.Thread = thread{}
		t.saveNote(b.memory) // the notification is planned anew, without a thread
	default:
		b.results[t.index] = err
	}
}

// noteAfter takes what post returned for the task's own message. One about trouble that is in no thread starts one.
func noteAfter(t task, p post, posted thread) note {
	switch action := t.Alert.Action; {
	case posted == thread{}:
		return t.note
	case action.Raises():
		return note{Channel: t.channel, Thread: posted, Controls: cmp.Or(p.controls, &controls{}).digest()}
	case action == alert.Comment:
		return note{Channel: t.note.Channel, Thread: posted}
	case p.isReply(): // its first message is gone
		return note{}
	}
	return t.note
}

// markPosted takes a task whose message is out. One that has yet to update its first message stays in the queue for that.
func (b *batchCall) markPosted(t task, p post) {
	if !t.updates() {
		b.finish(t, p.result())
		return
	}
	t.note.PostedID = t.Alert.ID
	t.saveNote(b.memory)
}

func (b *batchCall) finish(t task, result error) {
	t.note.PostedID = ""
	if t.Alert.Action.Ends() {
		t.note = note{}
	}
	t.saveNote(b.memory)
	b.results[t.index] = result
}

func (b *batchCall) fail(tasks []task, err error) {
	for _, t := range tasks {
		b.results[t.index] = err
	}
}
