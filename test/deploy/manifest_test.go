package deploy

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/repo"
)

var update = flag.Bool("update", false, "write the generated files anew")

const manifestHead = `# Generated from deploy/helm/jobherald by "make manifest". Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: jobherald
  labels:
    pod-security.kubernetes.io/enforce: restricted
`

// onlyForHelm matches the lines that mean nothing without Helm, and the empty ones, in which its versions differ.
var onlyForHelm = regexp.MustCompile(`(?m)^(# Source: .*| *(helm.sh/chart|app.kubernetes.io/managed-by): .*| *annotations:\n *checksum/config: .*| *)\n`)

func TestManifestIsCurrent(t *testing.T) {
	rendered, err := template(t, "")
	must(t, err)
	want, dir := manifestHead+onlyForHelm.ReplaceAllString(rendered, ""), repo.Path("deploy", "manifest")
	if *update {
		writeFile(t, dir, "jobherald.yaml", want)
	}
	if diff := cmp.Diff(readFile(t, dir, "jobherald.yaml"), want); diff != "" {
		t.Errorf("run `make manifest`; -file +chart:\n%s", diff)
	}
}

func TestTheOverlayInTheDocsSetsImageConfigAndCredentials(t *testing.T) {
	_, overlay, _ := strings.Cut(readFile(t, repo.Path("docs", "tasks", "install-without-helm.md")), "# kustomization.yaml\n")
	overlay, _, _ = strings.Cut(overlay, "```")
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "jobherald", "deploy", "manifest"), os.DirFS(repo.Path("deploy", "manifest"))))
	writeFile(t, dir, "kustomization.yaml", overlay)
	writeFile(t, dir, "jobherald.yaml", "cluster: mine\n")

	built, err := run(t, binaries.Kubectl, "", "kustomize", dir)
	must(t, err)
	objects := parse(t, built)
	pod, config := only[appsv1.Deployment](t, objects, "Deployment").Spec.Template.Spec, only[corev1.ConfigMap](t, objects, "ConfigMap")
	if config.Data["config.yaml"] != "cluster: mine\n" || pod.Volumes[0].ConfigMap.Name != config.Name {
		t.Errorf("the Pod mounts %+v, and the config is %+v", pod.Volumes, config)
	}
	if container := pod.Containers[0]; container.Image != "registry.example.com/jobherald:1a2b3c4" || len(container.EnvFrom) != 1 {
		t.Errorf("the container is %+v", container)
	}
}
