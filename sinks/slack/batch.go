package slack

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/ability"
	"github.com/jobherald/jobherald/watcher/event"
)

// task is an event that needs a request to Slack.
type task struct {
	index int
	event event.Event
	audience
	decision
}

// round is one call of SendBatch. It makes one post at most, so that what arrives meanwhile can join the next.
type round struct {
	*sink
	secret  string
	memory  *ability.Memory
	results []error
}

// SendBatch settles the events that stay quiet, and then tells the channel, or failing that a thread, of the others.
func (s *sink) SendBatch(ctx context.Context, batch ability.Batch) []error {
	secret, err := s.secret.Value()
	r := &round{sink: s, secret: secret, memory: batch.Memory, results: slices.Repeat([]error{ability.Wait{}}, len(batch.Letters))}
	loud, chores := r.sort(batch)
	switch {
	case err != nil:
		r.fail(slices.Concat(loud, chores), &sinks.Error{Class: sinks.FixSetup, Err: err})
	case len(loud) > 0:
		if later := r.announce(ctx, loud); !later.IsZero() && len(chores) > 0 {
			r.doChore(ctx, chores[0])
		} else if !later.IsZero() {
			r.results[loud[0].index] = ability.Wait{Until: later}
		}
	case len(chores) > 0:
		r.doChore(ctx, chores[0])
	}
	return r.results
}

// sort returns each story's next task: those for one channel, and those for threads.
func (r *round) sort(batch ability.Batch) (loud, chores []task) {
	waiting := map[string]bool{}
	for i, letter := range batch.Letters {
		if waiting[storyName(letter.Event)] {
			continue
		}
		t := r.plan(letter, batch.Listed, recall(r.memory, letter.Event))
		if t.index = i; t.volume == ifCalm && r.pacers.of(r.secret, t.before.Thread.Channel).asides.Tokens() < 1 {
			t.volume = silent
		}
		switch {
		case t.volume == silent && !t.resolves:
			r.finish(t, ability.Skip(t.why))
			continue
		case t.volume != inChannel:
			chores = append(chores, t)
		case len(loud) == 0 || t.channel == loud[0].channel:
			loud = append(loud, t)
		}
		waiting[storyName(letter.Event)] = true
	}
	return loud, chores
}

func (s *sink) plan(letter ability.Letter, listed []event.Type, told story) task {
	if !s.isBot { // it had a token before a reload
		told.Channel, told.Thread = "", thread{}
	}
	t := task{event: letter.Event, audience: s.audienceOf(letter)}
	t.decision = s.decide(letter, listed, t.channel, told)
	if isGoodNews(t.event.Type) && len(told.Open) > 0 { // it goes where the bad news went, and wakes nobody
		t.audience = audience{channel: cmp.Or(told.Channel, t.channel)}
	}
	return t
}

func (r *round) finish(t task, result error) {
	t.after.save(r.memory, t.event, r.repeatAfter)
	r.results[t.index] = result
}

func (r *round) fail(tasks []task, err error) {
	for _, t := range tasks {
		r.results[t.index] = err
	}
}

// told takes a task whose message is out. One that has yet to update its first message stays in the queue for that.
func (r *round) told(t task) {
	if !t.resolves {
		r.finish(t, nil)
		return
	}
	t.before.Told = t.event.ID
	t.before.save(r.memory, t.event, r.repeatAfter)
}

// announce posts the first task, or a digest if there are more than the channel has attention for.
// If the channel can take nothing now, it returns when it can.
func (r *round) announce(ctx context.Context, tasks []task) (later time.Time) {
	first := tasks[0]
	to := r.placeFor(first.channel)
	if later = readyAt(to.budget); !later.IsZero() {
		return later
	}
	isDigest, isGuest := len(tasks) > max(int(to.budget.Tokens()), 1), to.channel != first.channel
	// Guests share a budget, so each takes its turn before it posts. A channel's own is spent only by what arrives.
	if isGuest && !to.budget.Allow() {
		return readyAt(to.budget)
	}
	p, spends := post{channel: to.channel}, !isGuest
	if isDigest {
		all := len(tasks)
		p.message, tasks = digestOf(tasks)
		// What did not fit follows as soon as Slack allows.
		spends = spends && len(tasks) == all
	} else {
		p.message, tasks = r.messageOf(first, r.render), tasks[:1]
		if first.before.hasThread() && first.before.Thread.Channel == to.channel {
			p.thread, p.broadcast = first.before.Thread, true
		}
	}
	var heard audience
	for _, t := range tasks {
		heard.mentions, heard.notes = union(heard.mentions, t.mentions...), union(heard.notes, t.notes...)
	}
	began := summary(first.event)
	p.message = p.addressed(heard.mentions, slices.Concat(to.notes, heard.notes))

	posted, err := r.post(ctx, r.secret, p)
	if err != nil {
		if !r.fallsBack(to.channel, err) {
			r.fail(tasks, err)
		}
		return time.Time{}
	}
	if spends {
		to.budget.Reserve()
	}
	for _, t := range tasks {
		if !isDigest && isTrouble(t.event.Type) && posted != (thread{}) { // it is no reply, so it starts the thread
			t.after.Thread, t.after.Began = posted, began
		}
		r.told(t)
	}
	return time.Time{}
}

func digestOf(tasks []task) (m message, named []task) {
	events := make([]event.Event, len(tasks))
	for i, t := range tasks {
		events[i] = t.event
	}
	m, indexes := renderDigest(events)
	for _, i := range indexes {
		named = append(named, tasks[i])
	}
	return m, named
}

// doChore replies in a thread, or updates its first message. A thread that is gone needs neither.
func (r *round) doChore(ctx context.Context, t task) {
	in := t.before.Thread
	pacer := r.pacers.of(r.secret, in.Channel)
	var err error
	if t.volume == silent {
		if later := readyAt(pacer.updates); !later.IsZero() {
			r.results[t.index] = ability.Wait{Until: later}
			return
		}
		_, err = r.post(ctx, r.secret, post{channel: in.Channel, thread: in, replaces: true, message: r.renderResolved(t.event, t.before.Began)})
		t.resolves = false
	} else {
		_, err = r.post(ctx, r.secret, post{channel: in.Channel, thread: in, message: r.messageOf(t, r.renderReply)})
		pacer.asides.Allow()
	}
	switch code := codeOf(err); {
	case err == nil:
		r.told(t)
	case endsThread(code):
		r.log.Warn("an earlier message can no longer be answered or updated", "job", t.event.Subject, "channel", in.Channel, "code", code)
		t.before.Thread = thread{}
		t.before.save(r.memory, t.event, r.repeatAfter) // the event is decided anew, without a thread
	default:
		r.results[t.index] = err
	}
}
