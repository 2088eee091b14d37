package event

import (
	"context"
	"time"
)

// Verb is what a person does to an alert.
type Verb string

// The verbs.
const (
	VerbAcknowledge Verb = "ack"
	VerbResolve     Verb = "resolve"
	VerbSilence     Verb = "silence"
)

// Action is what a person asks of one series' alert.
type Action struct {
	Verb   Verb
	Series SeriesKey
	// Revision is that of the status which showed the alert. The action does not bear on trouble that came later.
	Revision    int64
	By, Comment string
	// For is how long a silence lasts.
	For time.Duration
}

// Actor saves actions where an instance's leader finds them.
type Actor interface {
	// Save returns once the action is saved, which is a moment before it takes effect.
	Save(ctx context.Context, action Action) error
}

// ActionRefusal is an Actor's error that says why, in words that the action's author may see.
type ActionRefusal string

func (r ActionRefusal) Error() string { return string(r) }
