package pods

import (
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// ChildFailed keeps a child's failure for its owner, whose verdict may come later. Others often fail only because the first has.
func (s *Store) ChildFailed(child *state.Job, at time.Time, why diagnose.Explanation) {
	last := s.Get(child.Owner.UID).Child
	if last != nil && !last.IsRetried {
		return
	}
	next := state.ChildFailure{Name: child.Name, At: at, Cause: why.Cause, Sentence: why.Sentence, MayQuoteLog: s.readsLogs, Streak: 1, Since: at}
	if last != nil && at.Sub(last.At) < recoveryTime {
		next.Streak, next.Since = last.Streak+1, last.Since
	}
	summary := s.edit(child.Owner.UID)
	summary.Namespace, summary.Kind, summary.Child = child.Namespace, state.KindName(child.Owner.APIVersion, child.Owner.Kind), &next
	summary.CreatedAt = clock.Later(summary.CreatedAt, child.CreatedAt)
}

// ChildBegan takes a new child, which is another try if it has the name of the one that failed.
func (s *Store) ChildBegan(child *state.Job) {
	if last := s.Get(child.Owner.UID).Child; last != nil && last.Name == child.Name && !last.IsRetried {
		retried := *last
		retried.IsRetried = true
		s.edit(child.Owner.UID).Child = &retried
	}
}

// RecoversAt is when the children will have run for long enough that their failures are no loop any more.
func RecoversAt(failure *state.ChildFailure) time.Time { return failure.At.Add(recoveryTime) }
