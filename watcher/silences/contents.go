package silences

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/status"
)

const (
	// maxBytes is what a ConfigMap may hold. The silences alone cannot fill it, so they never keep an action out.
	maxBytes      = 1 << 20
	maxSilences   = 500
	maxActions    = 500
	maxEntryBytes = 2000
	// maxValueBytes leaves room for YAML's comments, and bounds the memory that decoding takes.
	maxValueBytes = 8 * maxEntryBytes
)

// ErrFull is wrapped by the error for a silence or an action that does not fit.
var ErrFull = errors.New("the ConfigMap of silences is full")

// ErrInvalid is wrapped by the error for a silence or an action that is refused.
var ErrInvalid = errors.New("nothing was saved")

// actionPrefix begins the key of each action. Any other key is the ID of a silence.
const actionPrefix = "_action."

func isAction(key string) bool { return strings.HasPrefix(key, actionPrefix) }

// Contents is what the ConfigMap holds.
type Contents struct {
	// Silences holds those that have not ended, the soonest to end first.
	Silences []Silence
	// Actions has the oldest first.
	Actions []status.Action
	// Problems has an error for each value that is neither.
	Problems []error
}

func decodeAll(data map[string]string) (all Contents) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if isAction(key) {
			if action, err := decodeAction(data[key]); err != nil {
				all.Problems = append(all.Problems, fmt.Errorf("%s has no effect: %w", key, err))
			} else {
				all.Actions = append(all.Actions, action)
			}
		} else if silence, err := decodeSilence(key, data[key]); err != nil {
			all.Problems = append(all.Problems, fmt.Errorf("silence %s has no effect: %w", key, err))
		} else if time.Now().Before(silence.EndsAt) {
			all.Silences = append(all.Silences, silence)
		}
	}
	slices.SortStableFunc(all.Silences, func(a, b Silence) int { return a.EndsAt.Compare(b.EndsAt) })
	slices.SortStableFunc(all.Actions, func(a, b status.Action) int { return a.At.Compare(b.At) })
	return all
}

// put refuses an entry that would take the ConfigMap past a limit.
func put[T Silence | status.Action](data map[string]string, key string, entry T) error {
	encoded, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	if _, err := decode[T](string(encoded)); err != nil { // YAML refuses a few characters that JSON takes
		return fmt.Errorf("%w: its text has a character that cannot be kept", ErrInvalid)
	}
	size, alike := len(encoded), 0
	for other, value := range data {
		size += len(value)
		if isAction(other) == isAction(key) {
			alike++
		}
	}
	switch {
	case isAction(key) && alike >= maxActions:
		return fmt.Errorf("%w: %d acknowledgements and resolves wait for the leader to save them; see `jobherald status`", ErrFull, maxActions)
	case !isAction(key) && alike >= maxSilences:
		return fmt.Errorf("%w: an instance holds %d silences at most; expire some, or use a pattern", ErrFull, maxSilences)
	case size > maxBytes:
		return fmt.Errorf("%w: it holds 1 MiB at most; expire some silences", ErrFull)
	}
	data[key] = string(encoded)
	return nil
}

// decode is strict, because a mistyped key in a value that was written by hand would widen its effect.
func decode[T Silence | status.Action](value string) (entry T, err error) {
	if len(value) > maxValueBytes {
		return entry, fmt.Errorf("it is longer than %d bytes", maxValueBytes)
	}
	err = yaml.UnmarshalStrict([]byte(value), &entry)
	return entry, err
}

func decodeSilence(id, value string) (Silence, error) {
	silence, err := decode[Silence](value)
	if err == nil {
		err = silence.Validate()
	}
	silence.ID = id
	return silence, err
}

func decodeAction(value string) (status.Action, error) {
	action, err := decode[status.Action](value)
	if err == nil {
		err = validateAction(action)
	}
	return action, err
}

func validateAction(action status.Action) error {
	encoded, err := json.Marshal(action)
	switch {
	case err != nil:
		return err
	case action.Verb != event.VerbAcknowledge && action.Verb != event.VerbResolve:
		return fmt.Errorf("the action %q is neither %s nor %s", action.Verb, event.VerbAcknowledge, event.VerbResolve)
	case action.Series == "":
		return errors.New(`it names no series; for all of a namespace, write "*"`)
	case len(encoded) > maxEntryBytes:
		return fmt.Errorf("it takes more than %d bytes; shorten the comment", maxEntryBytes)
	}
	return validateTarget(action.Namespace, action.Series)
}
