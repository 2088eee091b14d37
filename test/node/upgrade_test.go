//go:build node && upgrade

package node

import (
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
	"github.com/jobherald/jobherald/test/standin/slackapi"
)

// A Deployment adds a new Pod, removes an old one, and does both again. Chance decides which old one goes first,
// and who then takes the Lease. These are all the ways that it can go, and one in which the new leader is then evicted.

func TestUpgradeInWhichTheOldLeaderGoesLast(t *testing.T) {
	u := newUpgrade(t)
	u.replaceFirst(u.oldStandby, u.oldLeader)
	u.finish(u.replaceSecond)
}

func TestUpgradeInWhichTheOldStandbyTakesOver(t *testing.T) {
	u := newUpgrade(t)
	u.replaceFirst(u.oldLeader, u.oldStandby)
	u.finish(u.replaceSecond)
}

func TestUpgradeInWhichTheNewPodTakesOver(t *testing.T) {
	u := newUpgrade(t)
	u.replaceFirst(u.oldLeader, u.firstNew)
	u.finish(u.replaceSecond)
}

func TestUpgradeInWhichAnOldPodMeetsTheNewState(t *testing.T) {
	u := newUpgrade(t)
	u.replaceFirst(u.oldLeader, u.firstNew)
	u.finish(u.loseTheNewLeader)
}

// finish takes over when one old and one new Pod are running. After rollOn, two new ones are.
func (u *upgrade) finish(rollOn func()) {
	u.troublesMidway()

	// What these three sinks miss now must pass to the next leader as a backlog.
	u.hook.Down()
	u.slack.Refuse(slackapi.Down)
	endOutage := u.pager.Inject(pagerdutyapi.Down)
	u.load.awaitMore()
	rollOn()
	u.awaitTwoReplicas()
	if version := u.jobherald("version"); !strings.Contains(version, imageVersion) {
		u.Fatalf("the leader runs %s", version)
	}
	u.hook.Answer(nil)
	u.slack.Refuse(nil)
	endOutage()

	u.load.awaitMore()
	u.troublesAfterwards()
	u.awaitVerdicts(u.load.verdicts)
	u.checkPeople()
	u.checkHistory()
	u.checkRequests()
}

// checkPeople wants each trouble told once, and the end of each that is over in the incident and the thread where it began.
func (u *upgrade) checkPeople() {
	u.Helper()
	stillFailing := append(slices.Clone(u.load.paged), "silenced")
	u.awaitIncidents(stillFailing...)
	troubles := slices.Concat(stillFailing, oldTroubles)
	var paged []string
	for _, page := range u.pager.Pages() {
		paged = append(paged, seriesOf(page.DedupKey))
	}
	if err := sameNames(paged, troubles); err != nil {
		u.Errorf("PagerDuty's pages: %v", err)
	}
	sent := map[string]int{}
	for _, e := range u.pager.Events() {
		if sent[e.Action+" "+e.DedupKey]++; sent[e.Action+" "+e.DedupKey] > 1 {
			u.Errorf("PagerDuty got another %s for %s: %s", e.Action, e.DedupKey, e.Payload.Summary)
		}
	}

	for _, name := range troubles {
		told, want := u.awaitSlack(name, messagesAbout(name)), messagesAbout(name)
		if len(told) != want || slices.ContainsFunc(told[1:], func(m slackapi.Message) bool { return m.Thread != told[0].Timestamp }) {
			for _, m := range told {
				u.Errorf("Slack was told of %s at %s, in the thread %q: %s", name, m.Timestamp, m.Thread, m.Shown())
			}
		}
	}
	if invalid := append(u.pager.Invalid(), u.slack.Invalid()...); len(invalid) > 0 {
		u.Errorf("these broke a service's rules: %v", invalid)
	}
	u.Logf("%d troubles were each paged and posted once, and the %d from before the upgrade have ended", len(troubles), len(oldTroubles))
}

func (u *upgrade) slackAbout(name string) []slackapi.Message {
	return slices.DeleteFunc(u.slack.Messages(), func(m slackapi.Message) bool { return !strings.Contains(m.Shown(), u.workload+"/"+name) })
}

func (u *upgrade) awaitSlack(name string, count int) (told []slackapi.Message) {
	u.Helper()
	u.until("Slack to hear of "+name, func() error {
		told = u.slackAbout(name)
		return await.That(len(told) >= count, "it has %d messages, want %d", len(told), count)
	})
	return told
}
