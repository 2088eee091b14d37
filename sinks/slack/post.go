package slack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"

	slackgo "github.com/slack-go/slack"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
)

func (s *sink) postAsBot(ctx context.Context, token string, m message) error {
	call := &apiCall{client: s.Client}
	api := slackgo.New(token, slackgo.OptionAPIURL(s.apiURL), slackgo.OptionHTTPClient(call))
	_, timestamp, err := api.PostMessageContext(ctx, s.channel,
		slackgo.MsgOptionText(m.fallback, false),
		slackgo.MsgOptionBlocks(m.blocks...),
		slackgo.MsgOptionDisableMarkdown(),
		slackgo.MsgOptionParse(false),
		slackgo.MsgOptionDisableLinkUnfurl(),
		slackgo.MsgOptionDisableMediaUnfurl(),
	)
	if refusal, ok := errors.AsType[slackgo.SlackErrorResponse](err); ok {
		failure := classifyCode(refusal.Err)
		failure.RetryAfter = call.answer.RetryAfter()
		return failure
	}
	// The library takes any JSON without an error for success, and a posted message has a timestamp.
	if call.answer.Status == http.StatusOK && (err != nil || timestamp == "") {
		return errors.New("the answer does not confirm the message; check apiURL and any proxy")
	}
	return err
}

// apiCall gives slack-go the shared client, and keeps the answer's headers, which the library drops.
type apiCall struct {
	client *httpsend.Client
	answer httpsend.Answer
}

func (c *apiCall) Do(request *http.Request) (*http.Response, error) {
	var err error
	if c.answer, err = c.client.Do(request); err != nil {
		return nil, err
	}
	if failure := c.answer.Failure(); failure != nil {
		return nil, failure
	}
	return &http.Response{StatusCode: c.answer.Status, Header: c.answer.Header, Body: io.NopCloser(bytes.NewReader(c.answer.Body))}, nil
}

// postToWebhook does not use the library's call, which drops Slack's reason and prints the secret URL.
func (s *sink) postToWebhook(ctx context.Context, url string, m message) error {
	body, err := json.Marshal(slackgo.WebhookMessage{
		Text:        m.fallback,
		Blocks:      &slackgo.Blocks{BlockSet: m.blocks},
		Parse:       "none",
		UnfurlLinks: new(false),
		UnfurlMedia: new(false),
	})
	if err != nil {
		return &sinks.Error{Class: sinks.Rejected, Err: err}
	}
	answer, err := s.Post(ctx, url, http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return err
	}
	failure := answer.Failure()
	if failure == nil {
		return nil
	}
	if code := string(bytes.TrimSpace(answer.Body)); errorCode.MatchString(code) {
		failure.Err = fmt.Errorf("%s: %w", code, failure.Err)
	}
	return failure
}

// errorCode tells Slack's own codes from other text, which could echo a credential.
var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

func classifyCode(code string) *sinks.Error {
	if !errorCode.MatchString(code) {
		code = "an unknown error"
	}
	// An unknown code is retried: that loses nothing, and is logged as an error.
	class, advice := sinks.FixSetup, ""
	switch code {
	case "ratelimited", "rate_limited", "service_unavailable", "request_timeout", "team_added_to_org", "internal_error", "fatal_error":
		class = sinks.TryLater
	case "invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "no_text":
		class = sinks.Rejected
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive":
		advice = "; check the token"
	case "missing_scope":
		advice = "; give the app the chat:write scope"
	case "channel_not_found", "not_in_channel", "is_archived":
		advice = "; check the channel, and invite the app to it"
	}
	return &sinks.Error{Class: class, Err: fmt.Errorf("the Slack API answered %s%s", code, advice)}
}
