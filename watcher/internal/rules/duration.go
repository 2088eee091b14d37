package rules

import (
	"fmt"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// durationLimit is a bound on a Job's running time. It is zero for none.
type durationLimit struct {
	time.Duration
	isLearned bool
}

// longest is the Job's annotation, or else what its series has learned.
func (s *Observation) longest() durationLimit {
	if expected, isSet := s.Annotations.ExpectedDurationSet(); isSet {
		return durationLimit{Duration: expected}
	}
	return durationLimit{s.Series.Usual.Longest, true}
}

// overdueAfter is the longest, unless the Job has no annotation and the daemon's default is shorter.
func (s *Observation) overdueAfter() durationLimit {
	limit, byDefault := s.longest(), s.Settings.ExpectedDuration
	isDefaultShorter := byDefault > 0 && (limit.Duration == 0 || byDefault < limit.Duration)
	if limit.isLearned && isDefaultShorter {
		return durationLimit{Duration: byDefault}
	}
	return limit
}

func (s *Observation) shortest() durationLimit {
	if least, isSet := s.Annotations.MinDurationSet(); isSet {
		return durationLimit{Duration: least}
	}
	return durationLimit{s.Series.Usual.Shortest, true}
}

// expectation puts a limit into words. qualifier is for one that someone has set.
func (s *Observation) expectation(limit durationLimit, qualifier string) string {
	if limit.isLearned {
		return fmt.Sprintf("usually takes %s", s.Series.Usual.Median)
	}
	return fmt.Sprintf("was expected to take %s%s", qualifier, limit.Duration)
}

// qualifyDuration gives a success its running time, without suspensions, and marks one that was far from the expected.
// The time of one that was cut short says nothing of the work.
func qualifyDuration(found *Finding, known Memory, seen *Observation) {
	isPlainSuccess := found.IsSuccess() && found.anomaly == ""
	isTimed := !found.At.IsZero() && !seen.Job.StartedAt.IsZero()
	if !isPlainSuccess || !isTimed {
		return
	}
	ranFor := known.RanFor + max(found.At.Sub(seen.Job.StartedAt), 0)
	if !known.RanLonger {
		found.RanFor = &ranFor
	}
	switch shortest, longest := seen.shortest(), seen.longest(); {
	case ranFor < shortest.Duration && !known.RanLonger:
		found.anomaly, found.remark = event.AnomalyFast, "it "+seen.expectation(shortest, "at least ")
	case longest.Duration > 0 && ranFor > longest.Duration:
		found.anomaly, found.remark = event.AnomalySlow, "it "+seen.expectation(longest, "")
	}
}
