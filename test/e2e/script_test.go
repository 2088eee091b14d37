package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

// In these scripts, $READER is a kubeconfig that may only list and watch in $NS.
func TestScripts(t *testing.T) {
	t.Parallel()
	commands := harness.Commands{"job": writeJob, "await": awaitFile}
	harness.Scripts(t, filepath.Join("testdata", "scripts"), commands, func(env *testscript.Env, reader *cluster.Account) error {
		env.Setenv("READER", reader.Kubeconfig)
		return reader.Grant(t.Context(), cluster.WatchRole, reader.Namespace)
	})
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
