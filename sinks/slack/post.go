package slack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	slackgo "github.com/slack-go/slack"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/httpsend"
)

// post is one request to Slack.
type post struct {
	content
	channel string
	// thread is the message to reply to, or to replace.
	thread    thread
	broadcast bool
	replaces  bool
	// controls is nil to leave a message's as they are. An update without content changes only them.
	controls *controls

	// namespace is that of the Job. It and the other two decide whose turn the request takes.
	namespace                string
	isFallback, mayBeRefused bool
}

func (p post) isReply() bool { return p.thread != thread{} && !p.replaces }

// result is that of the notifications in a post that has gone out.
func (p post) result() error {
	if p.isFallback {
		return extension.SentTo(p.channel)
	}
	return nil
}

// post returns the new message, unless that is in a thread or went by an incoming webhook.
func (s *sink) post(ctx context.Context, secret string, p post) (thread, error) {
	posted, err := s.postBlocksOrText(ctx, secret, p)
	if p.broadcast && endsThread(codeOf(err)) {
		p.thread, p.broadcast = thread{}, false
		return s.postBlocksOrText(ctx, secret, p)
	}
	return posted, err
}

func (s *sink) postBlocksOrText(ctx context.Context, secret string, p post) (thread, error) {
	posted, err := s.request(ctx, secret, p)
	if isAboutBlocks(codeOf(err)) && p.text != "" {
		s.log.Warn("Slack rejected a message's blocks; sending it as plain text", "err", err)
		if p.content = p.withoutBlocks(); p.controls != nil {
			*p.controls = nil // they may be the cause, and the caller notes what the message has
		}
		posted, err = s.request(ctx, secret, p)
	}
	return posted, err
}

func (s *sink) request(ctx context.Context, secret string, p post) (thread, error) {
	if err := s.limiter.Wait(ctx, quotasOf(secret, p)...); err != nil {
		return thread{}, err
	}
	if !s.isBot {
		return thread{}, s.callWebhook(ctx, secret, p.content)
	}
	return s.callAPI(ctx, secret, p)
}

func (s *sink) callAPI(ctx context.Context, token string, p post) (thread, error) {
	call := &apiCall{client: s.Client}
	api := slackgo.New(token, slackgo.OptionAPIURL(s.apiURL), slackgo.OptionHTTPClient(call))
	channelID, timestamp, _, err := api.SendMessageContext(ctx, cmp.Or(p.thread.ChannelID, p.channel), p.options()...)
	if refused, ok := errors.AsType[slackgo.SlackErrorResponse](err); ok {
		failure := classifyCode(refused.Err, p.channel)
		failure.RetryAfter = call.answer.RetryAfter()
		return thread{}, failure
	}
	// The library takes any JSON without an error for success, and a posted message has a timestamp.
	isConfirmed := err == nil && timestamp != ""
	if call.answer.Status == http.StatusOK && !isConfirmed {
		return thread{}, errors.New("the answer does not confirm the message; check apiURL and any proxy")
	}
	joinsThread := p.replaces || p.isReply() && !call.wasPostedOutsideThread()
	if err != nil || joinsThread {
		return thread{}, err
	}
	return thread{p.channel, channelID, timestamp}, nil
}

func (p post) options() []slackgo.MsgOption {
	options := []slackgo.MsgOption{
		slackgo.MsgOptionDisableMarkdown(),
		slackgo.MsgOptionParse(false),
		slackgo.MsgOptionDisableLinkUnfurl(),
		slackgo.MsgOptionDisableMediaUnfurl(),
	}
	if p.text != "" {
		options = append(options, slackgo.MsgOptionText(p.text, false), slackgo.MsgOptionBlocks(p.blocks...))
	}
	if p.controls != nil {
		options = append(options, p.controls.option())
	}
	switch {
	case p.replaces:
		return append(options, slackgo.MsgOptionUpdate(p.thread.Timestamp))
	case p.broadcast:
		return append(options, slackgo.MsgOptionTS(p.thread.Timestamp), slackgo.MsgOptionBroadcast())
	case p.isReply():
		return append(options, slackgo.MsgOptionTS(p.thread.Timestamp))
	}
	return options
}

// apiCall gives slack-go the shared client, and keeps the answer's headers, which the library drops.
type apiCall struct {
	client *httpsend.Client
	answer httpsend.Answer
}

func (c *apiCall) Do(request *http.Request) (*http.Response, error) {
	var err error
	c.answer, err = c.client.Do(request)
	if err != nil {
		return nil, err
	}
	if failure := c.answer.Failure(); failure != nil {
		return nil, failure
	}
	return &http.Response{StatusCode: c.answer.Status, Header: c.answer.Header, Body: io.NopCloser(bytes.NewReader(c.answer.Body))}, nil
}

// wasPostedOutsideThread is about a reply. If its first message has been deleted, Slack takes it all the same
// and puts it in the channel, which shows only in the message that comes back.
func (c *apiCall) wasPostedOutsideThread() bool {
	var answer struct {
		Message *struct {
			Thread string `json:"thread_ts"`
		} `json:"message"`
	}
	_ = json.Unmarshal(c.answer.Body, &answer) // an answer without the message says nothing on this
	return answer.Message != nil && answer.Message.Thread == ""
}

// payload is the body for an incoming webhook. A bot sends the same as a form.
func (m content) payload() ([]byte, error) {
	body := slackgo.WebhookMessage{Text: m.text, Parse: "none", UnfurlLinks: new(false), UnfurlMedia: new(false)}
	if len(m.blocks) > 0 {
		body.Blocks = &slackgo.Blocks{BlockSet: m.blocks}
	}
	// The library's type cannot turn formatting off, and a Job's text is in Text.
	return json.Marshal(struct {
		slackgo.WebhookMessage
		Markdown bool `json:"mrkdwn"`
	}{WebhookMessage: body})
}

// callWebhook does not use the library's call, which drops Slack's reason and prints the secret URL.
func (s *sink) callWebhook(ctx context.Context, url string, m content) error {
	body, err := m.payload()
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
		failure.Err = newRefusal(code, fmt.Sprintf("%s: HTTP %d", code, answer.Status), "")
	}
	return failure
}
