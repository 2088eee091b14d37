// Package detect turns what is seen of Jobs into events. It does no I/O and reads no clock.
//
// Its structs with JSON tags are part of the saved state's format.
package detect

import (
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Entry is a Job as it was last seen, and what has been said of it.
type Entry struct {
	Job       Job  `json:"job"`
	Started   bool `json:"started,omitempty"`
	Suspended bool `json:"suspended,omitempty"`
	// FlippedAt is the Job's generation at its last suspension or resumption.
	FlippedAt int64   `json:"flippedAt,omitempty"`
	Verdict   *Ending `json:"verdict,omitempty"`
}

// sighting is one look at a Job.
type sighting struct {
	job  Job
	gone bool
	// unwitnessed means that the Job went while no one watched, so job is out of date.
	// Then record is what its Events say, if anything.
	unwitnessed bool
	record      *Ending
	now         time.Time
}

// finding is what a rule has to say.
type finding struct {
	Condition
	eventType event.Type
	key       string // tells it from the Job's other findings, and comes from the Job alone
	evidence  event.Evidence
}

// A rule compares what is known of a Job with what is seen.
type rule func(known Entry, seen sighting) (Entry, *finding)

// rules stand in the order in which their events go out.
var rules = []rule{suspension, started, verdict, deleted}

func apply(cluster string, known Entry, seen sighting) (Entry, []event.Event) {
	known.Job = seen.job
	var events []event.Event
	for _, rule := range rules {
		var found *finding
		if known, found = rule(known, seen); found != nil {
			events = append(events, describe(cluster, known, *found, seen.now))
		}
	}
	return known, events
}
