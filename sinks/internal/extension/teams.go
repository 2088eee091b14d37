package extension

import (
	"fmt"
	"slices"

	"github.com/jobherald/jobherald/config"
)

// Team is one entry of a sink's "teams".
type Team interface {
	Covers() config.Patterns
}

// Teams is that list. The first entry that covers a namespace decides.
type Teams[T Team] []T

// Of returns the entry that the envelope is for.
func (teams Teams[T]) Of(envelope *Envelope) (none T, found bool) {
	report, namespace := envelope.Alert.Report, envelope.Event.Data.Namespace()
	for _, t := range teams {
		if report != nil && slices.Equal(report.Team, t.Covers()) || report == nil && namespace != "" && t.Covers().Match(namespace) {
			return t, true
		}
	}
	return none, false
}

// Namespaces gives [Alerting.Teams].
func (teams Teams[T]) Namespaces() (all []config.Patterns) {
	for _, t := range teams {
		all = append(all, t.Covers())
	}
	return all
}

// CheckTeam checks an entry's namespaces, and returns a function that reports its other problems.
func CheckTeam(block *config.Block, t Team) (problem func(format string, args ...any)) {
	namespaces := t.Covers()
	problem = func(format string, args ...any) {
		block.Errorf("teams", "the entry for %v %s", namespaces, fmt.Sprintf(format, args...))
	}
	if len(namespaces) == 0 {
		block.Errorf("teams", `each entry needs namespaces; ["*"] covers all`)
	} else if pattern := namespaces.Malformed(); pattern != "" {
		problem("has the malformed pattern %q", pattern)
	}
	return problem
}
