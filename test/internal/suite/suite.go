// Package suite gives a package of tests one control plane and the real binary, and runs testscript scripts on them.
package suite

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

	"github.com/go-logr/logr"
	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/klog/v2"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
)

// Main is a TestMain. It calls prepare before the tests run. The binary has the race detector if the tests have.
func Main(m *testing.M, prepare func(shared *cluster.Cluster, binary string) error) {
	klog.SetLogger(logr.Discard())
	shared, err := cluster.Start(context.Background(), func(step string) { fmt.Println(step) })
	if err != nil {
		log.Fatal(err)
	}
	binary, err := daemon.Install(context.Background(), shared.Dir, "./cmd/jobherald")
	if err == nil {
		err = prepare(shared, binary)
	}
	if err == nil {
		m.Run()
	}
	if shared.Stop(); err != nil {
		log.Fatal(err)
	}
}

// Commands are a suite's own, beside "exits CODE PROGRAM ARG...", which is exec with a wanted exit code.
type Commands = map[string]func(ts *testscript.TestScript, negated bool, args []string)

// Scripts runs those in dir. Each has a namespace $NS, which is that of $KUBECONFIG, with every right.
// prepare gets an account there with none.
func Scripts(t *testing.T, shared *cluster.Cluster, dir string, commands Commands, prepare func(*testscript.Env, *cluster.Account) error) {
	kubectl, err := binaries.Kubectl(t.Context(), func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	commands["exits"] = func(ts *testscript.TestScript, _ bool, args []string) { ts.Check(Exits(ts, args)) }
	testscript.Run(t, testscript.Params{Dir: dir, Cmds: commands, Setup: func(env *testscript.Env) error {
		account, err := shared.NewAccount(t.Context())
		if err != nil {
			return err
		}
		admin := filepath.Join(env.WorkDir, "kubeconfig")
		env.Setenv("PATH", strings.Join([]string{shared.Dir, filepath.Dir(kubectl), env.Getenv("PATH")}, string(os.PathListSeparator)))
		env.Vars = append(env.Vars, "HOME="+env.WorkDir, "NS="+account.Namespace, "KUBECONFIG="+admin)
		return errors.Join(cluster.WriteKubeconfig(admin, shared.Config, account.Namespace), prepare(env, account))
	}})
}

// Exits runs args[1:], and fails unless it exits with args[0].
func Exits(ts *testscript.TestScript, args []string) error {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else if err != nil {
		return err
	}
	return await.That(strconv.Itoa(code) == args[0], "exit code %d, want %s", code, args[0])
}
