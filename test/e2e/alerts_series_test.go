package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestAHookAndACronJobOfOneNameHaveAnAlertEach(t *testing.T) {
	p := newPaged(t)
	cronJob, isHook := newIdleCronJob(p.Env, "certs"), jobs.Annotated("helm.sh/hook", "post-upgrade")
	p.Start()
	p.Create(jobs.Foreign(p.Namespace, "certs-1", jobs.RunOf(cronJob)), jobs.FailedNow())
	hook := p.Create(jobs.Foreign(p.Namespace, "certs", isHook), jobs.FailedNow())
	p.awaitOpen("CronJob/certs", "Hook/certs")

	p.WantResult(p.ExecAsAdmin("alert", "resolve", p.Namespace+"/certs"), 2, "CronJob and Hook", "--kind")
	p.WantResult(p.ExecAsAdmin("alert", "ack", p.Namespace+"/certs", "--kind", "hook"), 0, "(Hook)")
	p.awaitRequests("Hook/certs", "trigger acknowledge")

	p.Delete(hook)
	p.AwaitGone(hook)
	p.Create(jobs.Foreign(p.Namespace, "certs", isHook), jobs.SucceededNow())
	harness.WantEqual(p.Env, "the twin's acknowledgement", p.awaitOpen("CronJob/certs")["CronJob/certs"].Acknowledged, nil)
	p.awaitRequests("CronJob/certs", "trigger")
}

func TestRunsWithStampedNamesShareAnAlertAndShardsDoNot(t *testing.T) {
	p := newPaged(t)
	p.Start()
	stamped := func(i int64, end jobs.Option) {
		p.Create(jobs.Foreign(p.Namespace, fmt.Sprint("vault-upkeep-", time.Now().UnixMilli()+i)), end)
	}
	for i := range int64(3) {
		stamped(i, jobs.FailedNow())
	}
	p.CreateForeign("shard-1", jobs.FailedNow())
	p.awaitOpen("Generated/vault-upkeep", "Job/shard-1")

	p.CreateForeign("shard-2", jobs.SucceededNow())
	stamped(3, jobs.SucceededNow())
	p.awaitOpen("Job/shard-1")
	p.awaitRequests("Generated/vault-upkeep", "trigger resolve")
}

func TestAJobThatKeepsBeingDeletedBeforeItEndsPagesOnce(t *testing.T) {
	p := newPaged(t)
	d := p.Start()
	abort := func(name string) {
		job := p.CreateForeign(name, jobs.StartedNow())
		p.Delete(job)
		p.AwaitGone(job)
	}
	abort("cancelled")
	for range 8 {
		abort("scan")
	}
	p.AwaitDelivered(d, p.Namespace)
	harness.WantEqual(p.Env, "the state", p.awaitOpen("Job/scan")["Job/scan"].State, event.StateStale)

	p.CreateForeign("scan", jobs.SucceededNow())
	p.awaitOpen()
	p.awaitRequests("Job/scan", "trigger resolve")
}
