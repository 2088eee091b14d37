package rules

import (
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Troubles lists the types of trouble that have been reported of an unfinished Job, and that it has not got over.
func Troubles(known *state.Reported) (types []event.Type) {
	if known.NotStarted || known.Stuck != nil && (known.Stuck.Obstacle != "" || known.Stuck.WasSuspended) {
		types = append(types, event.JobStuck)
	}
	if known.Overdue {
		types = append(types, event.JobOverdue)
	}
	if known.Retrying != nil && known.Retrying.Count > 0 {
		types = append(types, event.JobRetrying)
	}
	return types
}

// Restate finds again that a Job is stuck or overdue, for an alert that lacks the event. The Result has no Memory.
func Restate(known Memory, seen Observation) (result Result) {
	seen.prepare(known)
	had := Troubles(&known.Reported)
	known.NotStarted, known.Overdue = false, false
	if known.Stuck != nil {
		forgotten := *known.Stuck
		forgotten.Obstacle, forgotten.Onset = "", forgotten.Onset.Add(-time.Second) // so that the event has its old ID
		known.Stuck = &forgotten
	}
	for _, alarm := range [...]rule{notStarted, stuck, overdue} {
		_, one := unlessNamespaceGoes(alarm)(known, &seen)
		result.Findings = append(result.Findings, slices.DeleteFunc(one.findings, func(f Finding) bool { return !slices.Contains(had, f.Type) })...)
		result.RecheckAt, result.Needs.Namespace = clock.EarlierSet(result.RecheckAt, one.recheckAt), result.Needs.Namespace || one.awaitsNamespace
	}
	return result
}
