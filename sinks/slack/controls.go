package slack

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	slackgo "github.com/slack-go/slack"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/slack/internal/buttons"
	"github.com/jobherald/jobherald/watcher/event"
)

// controls end an alert's first message: who has acknowledged or silenced it, and its buttons.
// They are an attachment, which Slack can replace by itself. So the rest, with its log tail, need not be kept.
type controls []slackgo.Block

// newButtons returns nil without an app token.
func (s *sink) newButtons(block *config.Block, cfg *settings, apps *buttons.Apps) *buttons.Buttons {
	token := block.Secret("appToken", cfg.AppToken, cfg.AppTokenFile, checkToken)
	if token == nil {
		return nil
	}
	if s.secret != nil && !s.isBot {
		block.Errorf("appToken", "buttons need a message that can be updated, which an incoming webhook's cannot; use token with channel")
	}
	return &buttons.Buttons{
		Apps: apps, Token: token, APIURL: s.apiURL, Client: s.Client, Log: s.log,
		NewCaller: func() buttons.Caller { return &apiCall{client: s.Client} },
		ChannelOf: func(memory *extension.Memory, key string) string { return loadNote(memory, key).Thread.ChannelID },
		IsOutdated: func(memory *extension.Memory, envelope extension.Envelope) bool {
			t := task{Envelope: envelope, note: loadNote(memory, envelope.Alert.Key)}
			return t.note.hasThread() && t.note.Controls != s.controlsOf(memory, t).digest()
		},
	}
}

// Lead takes the clicks.
func (s *sink) Lead(ctx context.Context, leader extension.Leader) {
	if s.buttons != nil {
		s.buttons.Lead(ctx, leader)
	}
}

// awaitButtons returns an [extension.Wait] if an alert would otherwise go out a moment too early to have them.
func (s *sink) awaitButtons(batch extension.Batch) error {
	if s.buttons == nil || !slices.ContainsFunc(batch.Envelopes, func(e extension.Envelope) bool { return e.Alert.AlertID != "" }) {
		return nil
	}
	return s.buttons.Await()
}

// controlsOf leaves a line where a message has had controls, since Slack may take an update with nothing in it for a mistake.
func (s *sink) controlsOf(memory *extension.Memory, t task) (c controls) {
	n, hasSome := t.Alert, t.note.Controls != ""
	if s.buttons == nil && !hasSome || n.Action == alert.Resolve {
		return nil
	}
	var marks []slackgo.MixedElement
	if ack := n.Acknowledged; ack != nil {
		marks = append(marks, markdownText("👀 Acknowledged"+byWhom(ack)))
	}
	if silence := n.Silenced; silence != nil {
		marks = append(marks, markdownText("🔕 Silenced until "+localTime(silence.Until)+byWhom(silence)))
	}
	if len(marks) > 0 {
		c = append(c, slackgo.NewContextBlock("", marks...))
	}
	if block := s.buttons.Block(memory, n); block != nil {
		c = append(c, block)
	}
	switch {
	case len(c) > 0 || !hasSome:
		return c
	case n.Action == alert.Expire:
		return controls{slackgo.NewContextBlock("", plainText("💤 The alert has expired, which is no recovery."))}
	}
	return controls{slackgo.NewContextBlock("", plainText("The buttons are off."))}
}

func byWhom(mark *event.Mark) string {
	text := " by " + cut(escapeMarkdown(mark.By), maxField)
	if mark.Comment != "" {
		text += ": " + cut(escapeMarkdown(mark.Comment), maxDetail)
	}
	return text
}

// digest is empty for none.
func (c controls) digest() string {
	if len(c) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(c) // blocks always encode
	return fmt.Sprintf("%.6x", sha256.Sum256(encoded))
}

// option removes those that a message has, if there are none.
func (c controls) option() slackgo.MsgOption {
	attachments := []slackgo.Attachment{}
	if len(c) > 0 {
		attachments = append(attachments, slackgo.Attachment{Blocks: slackgo.Blocks{BlockSet: c}})
	}
	return slackgo.MsgOptionAttachments(attachments...)
}
