package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/cluster"
)

// Commands are a test's own, beside "exits CODE PROGRAM ARG...", which is exec with a wanted exit code.
type Commands = map[string]func(ts *testscript.TestScript, negated bool, args []string)

// Scripts runs the testscript files in dir. Each has a namespace $NS, which is that of $KUBECONFIG, with every right.
// prepare gets an account there with none.
func Scripts(t *testing.T, dir string, commands Commands, prepare func(*testscript.Env, *cluster.Account) error) {
	shared, binary := SharedCluster(t), Binary(t)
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
		env.Setenv("PATH", strings.Join([]string{filepath.Dir(binary), filepath.Dir(kubectl), env.Getenv("PATH")}, string(os.PathListSeparator)))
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
