package detect

import (
	"fmt"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
)

// Stuck is what has been said of a Job's being stuck.
type Stuck struct {
	// Obstacle is empty while the Job is not known to be stuck.
	Obstacle diagnose.Obstacle `json:"obstacle,omitempty"`
	// Onset is that of the last job.stuck, which the next one's must follow to have another ID.
	Onset time.Time `json:"onset,omitzero"`
	// RefusedAt is when the refusals began that keep the Job from having a Pod.
	RefusedAt time.Time `json:"refusedAt,omitzero"`
}

// stuck reports a Job that has been unable to move for its grace period, and that it moves again.
func stuck(known said, seen *sighting) (said, outcome) {
	var state Stuck
	if known.Stuck != nil {
		state = *known.Stuck
	}
	before := state
	var result outcome
	switch {
	case seen.isOver(known):
	case seen.job.isPaused():
		state = Stuck{Onset: state.Onset} // job.suspended says enough
	case seen.feeds.hasPassed(time.Time{}, seen.now):
		result = state.review(seen)
	default:
		result = seen.waitFor(seen.now)
	}
	if state != before {
		known.Stuck = new(state)
	}
	return known, result
}

func (s *Stuck) review(seen *sighting) outcome {
	if seen.muted {
		return seen.waitFor(seen.now)
	}
	survey := surveyObstacles(seen, s)
	var result outcome
	switch first := survey.first; {
	case survey.persists:
	case first != nil:
		s.Obstacle, s.Onset = first.obstacle, later(first.onset, s.Onset.Add(time.Second))
		explanation := first.explain()
		result = tell(finding{
			Condition: Condition{first.ripeAt, string(s.Obstacle), explanation.Cause.Message}, eventType: event.JobStuck,
			key: fmt.Sprintf("stuck-%s-%d", s.Obstacle, s.Onset.Unix()), explanation: &explanation,
		})
	case s.Obstacle != "" && (survey.working || seen.work.FinishedAt.After(s.Onset) || survey.movesUnseen):
		result = tell(finding{
			Condition: Condition{Reason: string(s.Obstacle)}, eventType: event.JobUnstuck,
			key: fmt.Sprintf("unstuck-%s-%d", s.Obstacle, s.Onset.Unix()),
		})
		s.Obstacle = ""
	}
	result.again = survey.nextRipeAt
	return result
}
