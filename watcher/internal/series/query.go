package series

import (
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/annotations"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// PromiseOf returns how long a CronJob may go without a success, or zero, and whether an annotation says so.
func PromiseOf(c *state.CronJob, settings *config.Watch) (within time.Duration, isAnnotated bool) {
	effective := runAnnotations(c)
	return effective.SuccessWithinOr(settings)
}

// ScheduleProblem says why no run of a reported CronJob can ever be due, or is empty.
func (s *Store) ScheduleProblem(uid string) string {
	if c := s.get(uid); s.isReported(c) && !c.Suspended {
		return c.live.scheduleProblem
	}
	return ""
}

// AnnotationProblems lists a reported CronJob's invalid annotations that matter even if it never runs. Its runs show the others.
func (s *Store) AnnotationProblems(uid string) []annotations.Invalid {
	c := s.get(uid)
	if !s.isReported(c) {
		return nil
	}
	all := runAnnotations(&c.CronJob)
	own := annotations.Effective{SuccessWithin: all.SuccessWithin, Series: all.Series, MuteUntil: all.MuteUntil, Runbook: all.Runbook, Unknown: all.Unknown}
	return own.Check(nil, s.settings)
}
