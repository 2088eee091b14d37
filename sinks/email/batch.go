package email

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/mail"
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

// mailing is one call of SendBatch.
type mailing struct {
	*sink
	audience
	memory *extension.Memory
	// addresses are those of the audience, and recipients the same without their names.
	addresses  []*mail.Address
	recipients []string
}

// SendBatch sends one mail at most, to the audience of the first envelope. Only after a reload can the others have another.
func (s *sink) SendBatch(ctx context.Context, batch extension.Batch) []error {
	results := slices.Repeat([]error{extension.Wait{}}, len(batch.Envelopes))
	m := &mailing{sink: s, memory: batch.Memory}
	m.audience, _ = s.audienceOf(batch.Envelopes[0])
	m.addresses = s.addressesOf(m.audience)
	m.recipients = bare(m.addresses)
	isForOthers := func(envelope extension.Envelope) bool { to, _ := s.audienceOf(envelope); return to != m.audience }
	if i := slices.IndexFunc(batch.Envelopes, isForOthers); i >= 0 {
		batch.Envelopes = batch.Envelopes[:i]
	}
	for _, quota := range m.quotas(batch.Envelopes[0].Event.Data.Namespace()) {
		if results[0] = s.limiter.Check(quota); results[0] != nil {
			return results
		}
	}
	copy(results, m.sendNext(ctx, batch))
	return results
}

// quotas holds all teams together to the mailbox's limit, which each one's pacer counts only for itself.
// Annotations can name any number of audiences, so their mails get half of it, and each namespace half of that.
func (m *mailing) quotas(namespace string) []pace.Quota {
	if len(m.teams) == 0 {
		return nil
	}
	all := m.pacer.Limit.For(m.server.address, m.from.Address)
	if annotated := all.Half("annotations"); m.annotated != "" {
		return []pace.Quota{annotated.Half(namespace), annotated, all}
	}
	return []pace.Quota{all}
}

// sendNext lets what nobody has yet go before what only some recipients lack.
func (m *mailing) sendNext(ctx context.Context, batch extension.Batch) []error {
	results := slices.Repeat([]error{extension.Wait{}}, len(batch.Envelopes))
	lacking := make([][]string, len(batch.Envelopes))
	for i, envelope := range batch.Envelopes {
		reached := note[[]string](batch.Memory, reachedNote+envelope.Alert.ID)
		lacking[i] = slices.DeleteFunc(slices.Clone(m.recipients), func(to string) bool { return slices.Contains(reached, to) })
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
	send := func(post pace.Post) (bool, error) {
		return m.mail(ctx, withNote(post, m.warningAbout(part.Envelopes[slices.IndexFunc(part.Envelopes, isOf(post))])), recipients)
	}
	for i, result := range m.pacer.To(m.audience.String()).SendBatch(part, send) {
		results[indexes[i]] = result
	}
	return results
}

func isOf(post pace.Post) func(extension.Envelope) bool {
	return func(envelope extension.Envelope) bool { return envelope.Alert.ID == post.Messages[0].Alert.ID }
}

// deliverOrFallBack gives the sink's own recipients a mail that the server has refused for good for all of a team's.
func (m *mailing) deliverOrFallBack(ctx context.Context, post pace.Post, subject string, recipients []string) (reached []string, err error) {
	quotas := m.quotas(post.Messages[0].Namespace)
	if err := m.limiter.Wait(ctx, quotas...); err != nil {
		return nil, err
	}
	reached, err = m.deliver(ctx, post, subject, m.addresses, recipients)
	refusal, isRefusal := errors.AsType[*recipientsRefused](err)
	nobodyHasIt := len(reached) == 0 && len(recipients) == len(m.recipients)
	if m.team == nil || !isRefusal || refusal.isTemporary || !nobodyHasIt {
		return reached, err
	}
	m.log.Warn("the server refuses a team's recipients; its mail goes to the sink's own", "team", m.team.name(), "err", m.redact(refusal.Error()))
	note := "This was meant for " + strings.Join(recipients, ", ") + ", which the server refused."
	if reached, err = m.deliver(ctx, withNote(post, note), subject, m.to, bare(m.to)); len(reached) == 0 {
		return nil, err
	}
	return recipients, nil
}

func (m *mailing) mail(ctx context.Context, post pace.Post, recipients []string) (wentOut bool, err error) {
	memory, subject, first := m.memory, subjectOf(post), post.Messages[0].Alert
	threadSubject := note[string](memory, subjectNote+first.Key)
	isSingle, hasThread := post.Digest == nil, isFollowUp(first) && threadSubject != ""
	isReply, startsThread := isSingle && hasThread, isSingle && !hasThread
	if isReply {
		subject = "Re: " + threadSubject
	}
	reached, err := m.deliverOrFallBack(ctx, post, subject, recipients)
	wentOut = len(reached) > 0

	for _, to := range m.recipients {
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
	for _, sent := range post.Messages {
		n := sent.Alert
		if err != nil {
			setNote(memory, sent.Namespace, reachedNote+n.ID, reached)
		} else {
			deleteNote(memory, reachedNote+n.ID)
		}
		switch {
		case n.Action.Raises() && startsThread:
			setNote(memory, sent.Namespace, subjectNote+n.Key, subject)
		case n.Action.Ends() && err == nil, n.Action == alert.Open:
			deleteNote(memory, subjectNote+n.Key)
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
