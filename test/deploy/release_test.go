package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/repo"
)

func TestTheWorkflowsAndScriptsPassLint(t *testing.T) {
	shellcheck, err := binaries.Shellcheck(t.Context(), progress)
	must(t, err)
	workflows, err := filepath.Glob(repo.Path(".github", "workflows", "*.yaml"))
	must(t, err)
	_, err = run(t, binaries.Actionlint, "", append([]string{"-shellcheck", shellcheck}, workflows...)...)
	must(t, err)
	_, err = run(t, binaries.Shellcheck, "", repo.Path(".ci", "run"), repo.Path("deploy", "dist.sh"))
	must(t, err)
}

// runReleaseStep runs the release workflow's own text in dir, as GitHub does.
func runReleaseStep(t *testing.T, dir, name string, env ...string) error {
	t.Helper()
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Name, Run string } }
	}
	must(t, yaml.Unmarshal([]byte(readFile(t, repo.Path(".github", "workflows", "release.yaml"))), &workflow))
	for _, job := range workflow.Jobs {
		for _, step := range job.Steps {
			if strings.HasPrefix(step.Name, name) {
				_, err := child.Output(t.Context(), append(env, "TMPDIR="+dir), "bash", "-ec", "cd \"$0\"\n"+step.Run, dir)
				return err
			}
		}
	}
	t.Fatalf("the workflow has no step %q", name)
	return nil
}

func TestAReleaseRefusesATagThatCannotNameAChartAndAnImage(t *testing.T) {
	for tag, isGood := range map[string]bool{
		"v0.1.0": true, "v1.20.3-rc.1": true, "v1.2.3-0a.x-y": true,
		"v1.2.3+build": false, "v1.2.3rc1": false, "v1.2.3.4": false, "v1.02.3": false, "v1.2.3-rc.01": false, "v1.2.3-": false,
	} {
		err := runReleaseStep(t, t.TempDir(), "Check the tag", "GITHUB_REF_NAME="+tag)
		if isGood != (err == nil) || err != nil && !strings.Contains(err.Error(), "write it like") {
			t.Errorf("%s: got %v", tag, err)
		}
	}
}

func TestAReleasePointsTheChartAndTheManifestAtItsImage(t *testing.T) {
	helm, err := binaries.Helm(t.Context(), progress)
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "deploy"), os.DirFS(repo.Path("deploy"))))
	env := []string{
		"PATH=" + filepath.Dir(helm) + ":" + os.Getenv("PATH"), "KUBECONFIG=" + os.DevNull, "REGISTRY=example.com",
		"GITHUB_ENV=env", "GITHUB_REF_NAME=v1.2.3-rc.1", "GITHUB_REPOSITORY=Acme/JobHerald", "GITHUB_REPOSITORY_OWNER=Acme",
	}
	must(t, runReleaseStep(t, dir, "Name the image", env...))
	must(t, runReleaseStep(t, dir, "Point the chart", append(env, strings.Fields(readFile(t, dir, "env"))...)...))

	packaged, err := run(t, binaries.Helm, "", "template", filepath.Join(dir, "dist", "jobherald-1.2.3-rc.1.tgz"))
	must(t, err)
	for _, manifest := range []string{packaged, readFile(t, dir, "dist", "jobherald.yaml")} {
		if image := only[appsv1.Deployment](t, parse(t, manifest), "Deployment").Spec.Template.Spec.Containers[0].Image; image != "example.com/acme/jobherald:v1.2.3-rc.1" {
			t.Errorf("the image is %s", image)
		}
	}
	if sums := readFile(t, dir, "dist", "checksums.txt"); !strings.Contains(sums, "  jobherald-1.2.3-rc.1.tgz\n") || !strings.Contains(sums, "  jobherald.yaml\n") {
		t.Errorf("the checksums are:\n%s", sums)
	}
}
