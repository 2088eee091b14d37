package email

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/pace"
)

// The sink keeps two kinds of note, each under a prefix.
const (
	// reachedNote, by a notification's ID, lists who has it while others do not. A retry or a redelivery leaves them out.
	reachedNote = "reached/"
	// subjectNote, by an alert's key, is its thread's subject. Gmail and Outlook start a new thread for another.
	subjectNote = "subject/"

	keepNotes = 35 * 24 * time.Hour
)

// SendBatch sends one mail at most. What nobody has yet goes before what only some recipients lack.
func (s *sink) SendBatch(ctx context.Context, batch extension.Batch) []error {
	results := slices.Repeat([]error{extension.Wait{}}, len(batch.Envelopes))
	lacking := make([][]string, len(batch.Envelopes))
	for i, envelope := range batch.Envelopes {
		reached := note[[]string](batch.Memory, reachedNote+envelope.Alert.ID)
		lacking[i] = slices.DeleteFunc(slices.Clone(s.recipients), func(to string) bool { return slices.Contains(reached, to) })
	}

	// An alert's next notification decides who its mail is for.
	var recipients []string
	next := map[string]int{}
	for i, envelope := range batch.Envelopes {
		first, isLater := next[envelope.Alert.Key]
		switch {
		case !isLater && len(lacking[i]) == 0:
			results[i] = extension.Skip("every recipient has it")
			return results
		case !isLater:
			next[envelope.Alert.Key] = i
			if len(lacking[i]) > len(recipients) {
				recipients = lacking[i]
			}
		case len(lacking[i]) > len(lacking[first]): // the others must not wait for it
			results[first] = &sinks.Error{Class: sinks.Rejected, Err: fmt.Errorf(
				"the server had not taken it for %s when the alert's next mail was due; the other recipients have it", strings.Join(lacking[first], ", "))}
			return results
		}
	}

	var indexes []int
	part, waits := extension.Batch{Memory: batch.Memory}, map[string]bool{}
	for i, envelope := range batch.Envelopes {
		key := envelope.Alert.Key
		waits[key] = waits[key] || !slices.Equal(lacking[i], recipients)
		if !waits[key] {
			indexes, part.Envelopes = append(indexes, i), append(part.Envelopes, envelope)
		}
	}
	for i, result := range s.pacer.SendBatch(part, func(post pace.Post) (bool, error) { return s.mail(ctx, batch.Memory, post, recipients) }) {
		results[indexes[i]] = result
	}
	return results
}

func (s *sink) mail(ctx context.Context, memory *extension.Memory, post pace.Post, recipients []string) (wentOut bool, err error) {
	subject, first := subjectOf(post), post.Messages[0].Alert
	threadSubject := note[string](memory, subjectNote+first.Key)
	isSingle, hasThread := post.Digest == nil, isFollowUp(first) && threadSubject != ""
	isReply, startsThread := isSingle && hasThread, isSingle && !hasThread
	if isReply {
		subject = "Re: " + threadSubject
	}
	reached, err := s.deliver(ctx, post, subject, recipients)
	wentOut = len(reached) > 0

	for _, to := range s.recipients {
		if !slices.Contains(recipients, to) {
			reached = append(reached, to)
		}
	}
	// An address that is wrong for good must not keep the alert's later mails from the others.
	refusal, isRefusal := errors.AsType[*recipientsRefused](err)
	isRefusedForGood := isRefusal && !refusal.isTemporary
	if isRefusedForGood && len(reached) > 0 {
		err = &sinks.Error{Class: sinks.Rejected, Err: fmt.Errorf("%w; the other recipients have it", refusal)}
	}
	if !wentOut {
		return false, err
	}
	for _, m := range post.Messages {
		if err != nil {
			setNote(memory, m.Namespace, reachedNote+m.Alert.ID, reached)
		} else {
			deleteNote(memory, reachedNote+m.Alert.ID)
		}
		switch action := m.Alert.Action; {
		case action.Raises() && startsThread:
			setNote(memory, m.Namespace, subjectNote+m.Alert.Key, subject)
		case action.Ends() && err == nil, action == alert.Open:
			deleteNote(memory, subjectNote+m.Alert.Key)
		}
	}
	return true, err
}

// note returns the zero value if there is none.
func note[T string | []string](memory *extension.Memory, key string) (value T) {
	_ = json.Unmarshal(memory.Get(key), &value)
	return value
}

func setNote[T string | []string](memory *extension.Memory, namespace, key string, value T) {
	encoded, _ := json.Marshal(value) // strings always encode
	memory.SetIn(namespace, key, encoded, keepNotes)
}

func deleteNote(memory *extension.Memory, key string) {
	if memory.Get(key) != nil {
		memory.Set(key, nil, 0)
	}
}
