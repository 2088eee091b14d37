// Package buttons lets people acknowledge, silence and resolve an alert from its message in Slack.
//
//	buttons.go   one sink's buttons, and whether they work
//	socket.go    the Socket Mode connection, which the sinks of one app share
//	click.go     what a click does, and what its author is told
package buttons

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	slackgo "github.com/slack-go/slack"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// firstAnswerWait is how long an alert waits, at the start of a term, to learn whether it can have buttons.
	firstAnswerWait = 2 * time.Second
	readTokenEvery  = 5 * time.Second
	// senderNote holds what tells this sink's buttons from any other's. It is random, since two installs may have all their names in common.
	senderNote  = "buttons"
	keepForGood = 100 * 365 * 24 * time.Hour
)

// Buttons are one sink's. Set every exported field.
type Buttons struct {
	Apps   *Apps
	Token  *config.SecretSource
	APIURL string
	Client *httpsend.Client
	// NewCaller adapts Client to slack-go, for one request at a time.
	NewCaller func() Caller
	// ChannelOf returns the ID of the channel that has the message of the sink's alert, or "".
	ChannelOf func(memory *extension.Memory, key string) string
	// IsOutdated reports whether the first message of an open alert has other controls than it should.
	IsOutdated func(*extension.Memory, extension.Envelope) bool
	Log        *slog.Logger

	mu sync.Mutex
	// isKnown is false until the first attempt to connect is over.
	isKnown, areOn bool
	waitUntil      time.Time
}

// Caller is what slack-go makes its requests with.
type Caller interface {
	Do(*http.Request) (*http.Response, error)
}

// Lead takes clicks until ctx ends. Slack gives a click to any one of an app's connections, so no follower may have one.
func (b *Buttons) Lead(ctx context.Context, leader extension.Leader) {
	t := &term{Buttons: b, Leader: leader, ctx: ctx, sender: b.sender(leader.Memory)}
	for ctx.Err() == nil {
		token, err := b.Token.Value()
		leave := func() {}
		if err == nil {
			leave = b.Apps.join(token, t)
		} else {
			t.show(err)
		}
		for clock.Sleep(ctx, readTokenEvery) {
			t.restoreButtons()
			if present, _ := b.Token.Value(); present != token {
				break
			}
		}
		leave()
	}
	t.clicks.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isKnown, b.areOn, b.waitUntil = false, false, time.Time{}
}

// term is one call of Lead.
type term struct {
	*Buttons
	extension.Leader
	ctx    context.Context
	sender string
	clicks sync.WaitGroup
	// saving has clicks take turns, so that a repeated one finds the note of the first.
	saving sync.Mutex
	// hasComeUp means that the connection has, and that messages from before then may lack their buttons.
	hasComeUp atomic.Bool
}

func (t *term) restoreButtons() {
	select {
	case <-t.CaughtUp:
		if t.hasComeUp.Swap(false) {
			t.ShowMarks(func(envelope extension.Envelope) bool { return t.IsOutdated(t.Memory, envelope) })
		}
	default:
	}
}

// show takes nil when the connection is up.
func (t *term) show(problem error) {
	t.mu.Lock()
	t.isKnown, t.areOn = true, problem == nil
	t.mu.Unlock()
	t.hasComeUp.Store(problem == nil)
	if problem != nil {
		problem = fmt.Errorf("messages go out without buttons: %w", problem)
	}
	t.ShowProblem(problem)
}

func (b *Buttons) sender(memory *extension.Memory) (id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if json.Unmarshal(memory.Get(senderNote), &id) != nil {
		id = rand.Text()[:10]
		memory.Set(senderNote, fmt.Appendf(nil, "%q", id), keepForGood)
	}
	return id
}

// Await returns an [extension.Wait] for the moment in which it is not known whether the buttons work.
func (b *Buttons) Await() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if b.waitUntil.IsZero() {
		b.waitUntil = now.Add(firstAnswerWait)
	}
	if b.isKnown || now.After(b.waitUntil) {
		return nil
	}
	return extension.Wait{Until: now.Add(20 * time.Millisecond)}
}

var silenceLengths = []struct{ text, value string }{{"for 1 hour", "1h"}, {"for 4 hours", "4h"}, {"for 12 hours", "12h"}, {"for 1 day", "1d"}, {"for 1 week", "7d"}}

// Block has what is left to do to the notification's alert. It is nil if that has ended, or while no click would arrive, as for nil Buttons.
func (b *Buttons) Block(memory *extension.Memory, n alert.Notification) *slackgo.ActionBlock {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	areOn := b.areOn
	b.mu.Unlock()
	if !areOn || n.AlertID == "" {
		return nil
	}
	var elements []slackgo.BlockElement
	if n.Acknowledged == nil {
		elements = append(elements, slackgo.NewButtonBlockElement(string(event.VerbAcknowledge), "", label("Acknowledge")).WithStyle(slackgo.StylePrimary))
	}
	if n.Silenced == nil {
		var options []*slackgo.OptionBlockObject
		for _, length := range silenceLengths {
			options = append(options, slackgo.NewOptionBlockObject(length.value, label(length.text), nil))
		}
		elements = append(elements, slackgo.NewOptionsSelectBlockElement(slackgo.OptTypeStatic, label("Silence"), string(event.VerbSilence), options...))
	}
	confirm := slackgo.NewConfirmationBlockObject(label("Resolve the alert?"), label("This ends it in every sink. New trouble opens a new one."), label("Resolve"), label("Cancel"))
	elements = append(elements, slackgo.NewButtonBlockElement(string(event.VerbResolve), "", label("Resolve")).WithConfirm(confirm))
	return slackgo.NewActionBlock(b.sender(memory)+" "+n.AlertID, elements...)
}

func label(text string) *slackgo.TextBlockObject {
	return slackgo.NewTextBlockObject(slackgo.PlainTextType, text, false, false)
}
