package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

// In these scripts, $LIMITED is the kubeconfig of an account with no rights.
func TestAuditScripts(t *testing.T) {
	t.Parallel()
	ctx, shared := t.Context(), harness.SharedCluster(t)
	commands := harness.Commands{
		// eventually CODE PROGRAM ARGS… repeats it until it exits so.
		"eventually": func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Check(await.Until(ctx, args[1], func() error { return harness.Exits(ts, args) }))
		},
		// finished NAMESPACE NAME AGO [LABEL=VALUE] makes a Job that succeeded that long ago.
		"finished": func(ts *testscript.TestScript, _ bool, args []string) {
			ago, err := time.ParseDuration(args[2])
			ts.Check(err)
			job := jobs.Foreign(args[0], args[1])
			for _, label := range args[3:] {
				key, value, _ := strings.Cut(label, "=")
				jobs.Labelled(key, value)(job)
			}
			ts.Check(createWithStatus(ctx, shared, job, jobs.Succeeded(time.Now().Add(-ago))))
		},
		// running NAME AGO makes a Job in $NS that started that long ago.
		"running": func(ts *testscript.TestScript, _ bool, args []string) {
			ago, err := time.ParseDuration(args[1])
			ts.Check(err)
			ts.Check(createWithStatus(ctx, shared, jobs.Foreign(ts.Getenv("NS"), args[0]), jobs.Started(time.Now().Add(-ago))))
		},
		// grant [RESOURCE…] gives $LIMITED the daemon's read rights in $NS, without these.
		"grant": func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Check(ts.Value(accountKey{}).(*cluster.Account).Grant(ctx, cluster.WatchRole, ts.Getenv("NS"), args...))
		},
	}
	harness.Scripts(t, "testdata/audit", commands, func(env *testscript.Env, account *cluster.Account) error {
		env.Values[accountKey{}] = account
		env.Setenv("LIMITED", account.Kubeconfig)
		return nil
	})
}

type accountKey struct{}

func createWithStatus(ctx context.Context, c *cluster.Cluster, job *batchv1.Job, status jobs.Option) error {
	client := c.BatchV1().Jobs(job.Namespace)
	job, err := client.Create(ctx, job, metav1.CreateOptions{})
	if err == nil {
		status(job)
		_, err = client.UpdateStatus(ctx, job, metav1.UpdateOptions{})
	}
	return err
}
