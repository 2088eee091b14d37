// Package audit tests `jobherald audit` on a real control plane. The scripts in testdata are run by testscript.
package audit

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/rogpeppe/go-internal/testscript"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	code, err := run(m)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	ctx := context.Background()
	if shared, err = cluster.Start(ctx, func(step string) { fmt.Println(step) }); err != nil {
		return 0, err
	}
	defer shared.Stop()
	if _, err := daemon.Install(ctx, shared.Dir, "./cmd/jobherald"); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// TestScripts gives each script a namespace of its own, $NS, which is its kubeconfig's. $LIMITED is the kubeconfig of an account with no rights.
func TestScripts(t *testing.T) {
	ctx := t.Context()
	kubectl, err := binaries.Kubectl(ctx, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			account, err := shared.NewAccount(ctx)
			if err != nil {
				return err
			}
			env.Values[accountKey{}] = account
			env.Setenv("PATH", strings.Join([]string{shared.Dir, filepath.Dir(kubectl), env.Getenv("PATH")}, string(os.PathListSeparator)))
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("NS", account.Namespace)
			env.Setenv("LIMITED", account.Kubeconfig)
			env.Setenv("KUBECONFIG", filepath.Join(env.WorkDir, "admin"))
			return cluster.WriteKubeconfig(env.Getenv("KUBECONFIG"), shared.Config, account.Namespace)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE PROGRAM ARGS…
			"exits": func(ts *testscript.TestScript, _ bool, args []string) { ts.Check(exits(ts, args)) },
			// eventually CODE PROGRAM ARGS… repeats it until it exits so.
			"eventually": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(await.Until(ctx, args[1], func() error { return exits(ts, args) }))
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
				ts.Check(createFinished(ctx, job, time.Now().Add(-ago)))
			},
			// grant [RESOURCE…] gives $LIMITED the daemon's read rights in $NS, without these.
			"grant": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(ts.Value(accountKey{}).(*cluster.Account).Grant(ctx, cluster.WatchRole, ts.Getenv("NS"), args...))
			},
		},
	})
}

type accountKey struct{}

func exits(ts *testscript.TestScript, args []string) error {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else if err != nil {
		return err
	}
	return await.That(strconv.Itoa(code) == args[0], "exit code %d, want %s", code, args[0])
}

func createFinished(ctx context.Context, job *batchv1.Job, at time.Time) error {
	client := shared.BatchV1().Jobs(job.Namespace)
	job, err := client.Create(ctx, job, metav1.CreateOptions{})
	if err == nil {
		jobs.Succeeded(at)(job)
		_, err = client.UpdateStatus(ctx, job, metav1.UpdateOptions{})
	}
	return err
}
