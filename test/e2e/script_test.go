package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

// TestScripts gives each script a namespace $NS. KUBECONFIG has every right, and $READER may only list and watch there.
func TestScripts(t *testing.T) {
	t.Parallel()
	kubectl, err := binaries.Kubectl(t.Context(), func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:  filepath.Join("testdata", "scripts"),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "job": writeJob, "await": awaitFile},
		Setup: func(env *testscript.Env) error {
			reader, err := shared.NewAccount(t.Context())
			if err != nil {
				return err
			}
			admin := filepath.Join(env.WorkDir, "kubeconfig")
			env.Setenv("PATH", strings.Join([]string{filepath.Dir(binary), filepath.Dir(kubectl), env.Getenv("PATH")}, string(os.PathListSeparator)))
			env.Vars = append(env.Vars, "HOME="+env.WorkDir, "NS="+reader.Namespace, "KUBECONFIG="+admin, "READER="+reader.Kubeconfig)
			return errors.Join(reader.Grant(t.Context(), cluster.WatchRole, reader.Namespace), cluster.WriteKubeconfig(admin, shared.Config, reader.Namespace))
		},
	})
}

// exits CODE PROGRAM ARG... is exec with a wanted exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// job NAME EXIT-CODES [PATCH] writes NAME.yaml, with the YAML in PATCH laid over it.
func writeJob(ts *testscript.TestScript, _ bool, args []string) {
	job := jobs.Real("", args[0], args[1])
	if len(args) > 2 {
		ts.Check(yaml.UnmarshalStrict([]byte(args[2]), job))
	}
	text, err := yaml.Marshal(job)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".yaml"), text, 0o600))
}

// await FILE PATTERN waits for what a command in the background writes.
func awaitFile(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(await.Until(context.Background(), args[1], func() error {
		text, _ := os.ReadFile(ts.MkAbs(args[0]))
		return await.That(regexp.MustCompile(args[1]).Match(text), "it holds %q", text)
	}))
}
