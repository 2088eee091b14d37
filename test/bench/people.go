package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jobherald/jobherald/test/internal/alertmanager"
	"github.com/jobherald/jobherald/test/standin/mailserver"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/test/standin/teamsapi"
)

const mailAddress = "ops@example.com"

// people has a service for each kind of sink that reaches people. The stand-ins keep to their services' rate limits.
type people struct {
	slack   *slackapi.Server
	teams   *teamsapi.Server
	mail    *mailserver.Server
	pager   *pagerdutyapi.Server
	manager *alertmanager.Server
	// hook is a webhook with the key alerts.
	hook   *httptest.Server
	hooked *atomic.Int64
}

// addPeople gives the inbox's daemon six sinks for people.
func (b *bench) addPeople(ctx context.Context, in *inbox) (p people, err error) {
	dir := filepath.Join(b.Dir, b.unique("people"))
	p = people{slack: slackapi.Start(), teams: teamsapi.Start(), pager: pagerdutyapi.Start(), manager: alertmanager.New(dir), hooked: new(atomic.Int64)}
	p.hook = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { p.hooked.Add(1) }))
	b.cleanups = append(b.cleanups, p.hook.Close, p.slack.Close, p.teams.Close, p.pager.Close, p.manager.Stop)
	if err := errors.Join(os.Mkdir(dir, 0o750), p.manager.Start(ctx)); err != nil {
		return p, err
	}
	p.mail, err = mailserver.Listen(ctx, dir, mailserver.StartTLS, time.Now)
	if err == nil {
		b.cleanups = append(b.cleanups, func() { _ = p.mail.Close() }) // a malformed mail does not reach the mailbox
		in.sink += ", " + p.sinks()
	}
	return p, err
}

// sinks returns their entries for the config file.
func (p people) sinks() string {
	return fmt.Sprintf("{name: slack, slack: {%s}}, {name: teams, msteams: {webhookURL: %q}}, {name: mail, email: {%s, to: [%s]}}, %s, {name: manager, alertmanager: {urls: [%q]}}, "+
		"{name: sixth, alerts: {}, webhook: {url: %q}}",
		p.slack.Login(), p.teams.WebhookURL, p.mail.Login(), mailAddress, p.pager.Sink("pager"), p.manager.URL, p.hook.URL)
}

func (p people) checkAllWereTold(ctx context.Context) error {
	firing, err := p.manager.Firing(ctx)
	told := []int{len(p.slack.Messages()), len(p.teams.Cards()), len(p.mail.Mailbox(mailAddress)), len(p.pager.Events()), len(firing), int(p.hooked.Load())}
	if err == nil && slices.Contains(told, 0) {
		return fmt.Errorf("a sink was told nothing: Slack, Teams, mail, PagerDuty, Alertmanager and the webhook have %v", told)
	}
	return err
}
