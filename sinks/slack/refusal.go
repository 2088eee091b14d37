package slack

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/jobherald/jobherald/sinks"
)

// errorCode tells Slack's own codes from other text, which could echo a credential.
var errorCode = regexp.MustCompile(`^[a-z_]{1,60}$`)

// refusal is an error that Slack gave a code.
type refusal struct{ code, text string }

func (r refusal) Error() string { return r.text }

func newRefusal(code, text, channel string) refusal {
	if advice := advice(code, channel); advice != "" {
		text += "; " + advice
	}
	return refusal{code, text}
}

func codeOf(err error) string {
	r, _ := errors.AsType[refusal](err)
	return r.code
}

func isAboutBlocks(code string) bool {
	return slices.Contains([]string{"invalid_blocks", "invalid_blocks_format", "invalid_attachments", "msg_blocks_too_long", "msg_too_long", "invalid_payload"}, code)
}

func isAboutChannel(code string) bool {
	return slices.Contains([]string{
		"channel_not_found", "not_in_channel", "is_archived", "restricted_action", "restricted_action_read_only_channel",
		"restricted_action_thread_only_channel", "team_access_not_granted", "ekm_access_denied",
	}, code)
}

func isTemporary(code string) bool {
	return slices.Contains([]string{
		"ratelimited", "rate_limited", "service_unavailable", "request_timeout", "team_added_to_org", "internal_error", "fatal_error",
	}, code)
}

// endsThread is for the answer to a reply or an update. Unless time or a new token is the cure, the thread is
// given up, whatever the code: retries would hold up the alert's next failure.
func endsThread(code string) bool {
	hasCure := isTemporary(code) || advice(code, "") != ""
	isFinal := code != "" && !hasCure
	return isFinal || isAboutChannel(code)
}

func classifyCode(code, channel string) *sinks.Error {
	if !errorCode.MatchString(code) {
		code = "an unknown error"
	}
	// An unknown code is retried: that loses nothing, and is logged as an error.
	class := sinks.FixSetup
	switch {
	case isTemporary(code):
		class = sinks.TryLater
	case isAboutBlocks(code), code == "no_text":
		class = sinks.Rejected
	}
	return &sinks.Error{Class: class, Err: newRefusal(code, "the Slack API answered "+code, channel)}
}

// advice says in plain words what a person can do. An incoming webhook has no channel.
func advice(code, channel string) string {
	channel = cmp.Or(channel, "the webhook's channel")
	switch code {
	case "not_in_channel":
		return fmt.Sprintf("invite the bot: in %s, type /invite and the app's name", channel)
	case "channel_not_found":
		return fmt.Sprintf("check that %s exists, and if it is private, invite the bot to it", channel)
	case "is_archived", "channel_is_archived":
		return fmt.Sprintf("unarchive %s, or choose another", channel)
	case "missing_scope":
		return "add the chat:write scope under the app's OAuth & Permissions, and reinstall the app"
	case "invalid_auth", "not_authed", "not_allowed_token_type":
		return "check the token: it is the Bot User OAuth Token, which starts with xoxb-"
	case "token_revoked", "token_expired", "account_inactive":
		return "the token no longer works; reinstall the app, and use its new one"
	case "no_service", "no_active_hooks", "no_team", "invalid_token":
		return "the webhook is wrong, disabled or removed; copy its URL from the app's Incoming Webhooks page"
	}
	if isAboutChannel(code) || code == "action_prohibited" {
		return fmt.Sprintf("ask an admin of the workspace to let the app post in %s", channel)
	}
	return ""
}
