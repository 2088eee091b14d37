package sinksim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Post is what a reader got, and when.
type Post struct {
	At   time.Time
	Text string
}

// Storm is 200 Jobs with the longest names that fail together.
type Storm struct {
	// Trickle is the time between other failures in the ten minutes before, or zero if there are none.
	Trickle time.Duration
	// Over is how long it takes them all to fail.
	Over time.Duration
	// Causes is how many different ones they have.
	Causes int
	// FailOver changes the leader just before.
	FailOver bool
}

// Storms are those that every sink with digests must cope with.
func Storms() []Storm {
	return []Storm{
		{Causes: 3}, {Causes: 200}, {Causes: 3, Over: time.Minute},
		{Causes: 3, Trickle: 12 * time.Second}, {Causes: 200, Trickle: 20 * time.Second, FailOver: true}, {Causes: 200, Trickle: 5 * time.Second, Over: 30 * time.Second},
	}
}

// WantAllNamed plays the storm, and checks that each Job is named once, within a minute of its failure.
func (w *World) WantAllNamed(s Storm, received func() []Post) {
	w.Helper()
	for waited := time.Duration(0); s.Trickle > 0 && waited < 10*time.Minute; waited += s.Trickle {
		w.Tell(FailsWith(fmt.Sprint("trickle/job-", waited), "Error", 1))
		time.Sleep(s.Trickle)
	}
	if s.FailOver {
		w.FailOver()
	}
	var failedAt []time.Time
	for i := range 200 {
		w.Tell(FailsWith(StormJob(i), "Error", 1+i%s.Causes))
		failedAt = append(failedAt, time.Now())
		time.Sleep(s.Over / 200)
	}
	w.Settle()
	posts, longest := received(), time.Duration(0)
	for i := range 200 {
		longest = max(longest, w.NamedIn(posts, StormJob(i)).At.Sub(failedAt[i]))
	}
	w.Logf("%+v: %d posts in all; the longest wait is %s", s, len(posts), longest)
	if longest > time.Minute {
		w.Error("want each Job named within a minute")
	}
}

// NamedIn returns the one post that holds text.
func (w *World) NamedIn(posts []Post, text string) (found Post) {
	w.Helper()
	count := 0
	for _, post := range posts {
		if strings.Contains(post.Text, text) {
			found, count = post, count+1
		}
	}
	if count != 1 {
		w.Fatalf("%s is in %d of %d posts", text, count, len(posts))
	}
	return found
}

// AwkwardLinks is a sink's "links" with a Job's text in the address.
const AwkwardLinks = `links: [{text: Logs, url: "https://a.test/{{.Name}}?q={{.Job.Labels.a}}"}]`

// TellAwkward tells of alerts with awkward text: so many that open and end one by one, and then 20 at once.
func (w *World) TellAwkward(seed uint64, singly int) {
	w.Helper()
	r := rand.New(rand.NewPCG(seed, 0))
	for i := range singly + 20 {
		e := AwkwardEvent(r, i)
		w.Tell(e)
		if i < singly {
			e.ID, e.Type = e.ID+"b", event.JobUnstuck
			w.Tell(e)
			time.Sleep(time.Minute)
		}
	}
	w.Settle()
}
