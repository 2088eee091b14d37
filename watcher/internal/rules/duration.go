package detect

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
func (s *observation) longest() durationLimit {
	if expected, isSet := s.annotations.ExpectedDurationSet(); isSet {
		return durationLimit{Duration: expected}
	}
	return durationLimit{s.usual.Longest, true}
}

// overdueAfter is the longest, unless the Job has no annotation and the daemon's default is shorter.
func (s *observation) overdueAfter() durationLimit {
	limit, byDefault := s.longest(), s.settings.ExpectedDuration
	if limit.isLearned && byDefault > 0 && (limit.Duration == 0 || byDefault < limit.Duration) {
		return durationLimit{Duration: byDefault}
	}
	return limit
}

func (s *observation) shortest() durationLimit {
	if least, isSet := s.annotations.MinDurationSet(); isSet {
		return durationLimit{Duration: least}
	}
	return durationLimit{s.usual.Shortest, true}
}

// expectation puts a limit into words. qualifier is for one that someone has set.
func (s *observation) expectation(limit durationLimit, qualifier string) string {
	if limit.isLearned {
		return fmt.Sprintf("usually takes %s", s.usual.Median)
	}
	return fmt.Sprintf("was expected to take %s%s", qualifier, limit.Duration)
}

// qualifyDuration gives a success its running time, without suspensions, and marks one that was far from the expected.
// The time of one that was cut short says nothing of the work.
func qualifyDuration(found *finding, known jobMemory, seen *observation) {
	if !found.isSuccess() || found.anomaly != "" || found.At.IsZero() || seen.job.StartedAt.IsZero() {
		return
	}
	ranFor := known.RanFor + max(found.At.Sub(seen.job.StartedAt), 0)
	if !known.RanLonger {
		found.ranFor = &ranFor
	}
	switch shortest, longest := seen.shortest(), seen.longest(); {
	case ranFor < shortest.Duration && !known.RanLonger:
		found.anomaly, found.remark = event.AnomalyFast, "it "+seen.expectation(shortest, "at least ")
	case longest.Duration > 0 && ranFor > longest.Duration:
		found.anomaly, found.remark = event.AnomalySlow, "it "+seen.expectation(longest, "")
	}
}
