package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/test/internal/alertmanager"
	"github.com/jobherald/jobherald/test/standin/mailserver"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/test/standin/teamsapi"
	"github.com/jobherald/jobherald/watcher/event"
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
	hook *inbox
}

// addPeople gives the inbox's daemon six sinks for people. Those that can send a report get the keys ofReporters too.
func (b *bench) addPeople(ctx context.Context, in *inbox, ofReporters ...string) (p people, err error) {
	dir := filepath.Join(b.Dir, b.unique("people"))
	p = people{slack: slackapi.Start(), teams: teamsapi.Start(), pager: pagerdutyapi.Start(), manager: alertmanager.New(dir), hook: startInbox()}
	p.hook.judged = []event.Type{event.JobFailed}
	b.cleanups = append(b.cleanups, p.hook.Close, p.slack.Close, p.teams.Close, p.pager.Close, p.manager.Stop)
	if err := errors.Join(os.Mkdir(dir, 0o750), p.manager.Start(ctx)); err != nil {
		return p, err
	}
	p.mail, err = mailserver.Listen(ctx, dir, mailserver.StartTLS, time.Now)
	if err == nil {
		b.cleanups = append(b.cleanups, func() { _ = p.mail.Close() }) // a malformed mail does not reach the mailbox
		in.sink += ", " + p.sinks(ofReporters)
	}
	return p, err
}

// sinks returns their entries for the config file.
func (p people) sinks(ofReporters []string) string {
	reporter := func(name, block string) string {
		return "{" + strings.Join(append([]string{"name: " + name, block}, ofReporters...), ", ") + "}"
	}
	return strings.Join([]string{
		reporter("slack", fmt.Sprintf("slack: {%s}", p.slack.Login())),
		reporter("teams", fmt.Sprintf("msteams: {webhookURL: %q}", p.teams.WebhookURL)),
		reporter("mail", fmt.Sprintf("email: {%s, to: [%s]}", p.mail.Login(), mailAddress)),
		p.pager.Sink("pager"),
		fmt.Sprintf("{name: manager, alertmanager: {urls: [%q]}}", p.manager.URL),
		p.hook.sinkWith("name: sixth, alerts: {}"),
	}, ", ")
}

func (p people) checkAllWereTold(ctx context.Context) error {
	firing, err := p.manager.Firing(ctx)
	hooked := p.hook.tally() // where its failures are not expected one by one, they count as uncalled for
	told := []int{len(p.slack.Messages()), len(p.teams.Cards()), len(p.mail.Mailbox(mailAddress)), len(p.pager.Events()), len(firing), hooked.failures + hooked.uncalledFor}
	if err == nil && slices.Contains(told, 0) {
		return fmt.Errorf("a sink was told nothing: Slack, Teams, mail, PagerDuty, Alertmanager and the webhook have %v", told)
	}
	return err
}
