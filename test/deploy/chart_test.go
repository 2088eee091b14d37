package deploy

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/repo"
)

func podOf(t *testing.T, values string) corev1.PodTemplateSpec {
	t.Helper()
	return only[appsv1.Deployment](t, render(t, values), "Deployment").Spec.Template
}

func TestTheChartPassesLint(t *testing.T) {
	_, err := run(t, binaries.Helm, "", "lint", "--strict", chart, "--kube-version", "1.34.3", "--values", repo.Path("test", "deploy", "testdata", "everything.yaml"))
	must(t, err)
}

func TestTheConfigGoesUnchanged(t *testing.T) {
	for _, config := range []string{
		readFile(t, repo.Path("config.example.yaml")),
		`{x-all: &all {retryFor: 1d}, sinks: [{<<: *all, name: own, madeUpKind: {size: 10000000, outFile: /a, text: "{{ .Release.Name }}\n $${a} #b"}}]}`,
	} {
		values := "envFrom: [{secretRef: {name: credentials}}]\nconfig:\n  " + strings.ReplaceAll(config, "\n", "\n  ")
		var given, mounted any // whatever a user may write
		must(t, yaml.Unmarshal([]byte(config), &given))
		must(t, yaml.Unmarshal([]byte(only[corev1.ConfigMap](t, render(t, values), "ConfigMap").Data["config.yaml"]), &mounted))
		if diff := cmp.Diff(given, mounted); diff != "" {
			t.Errorf("-given +mounted:\n%s", diff)
		}
	}
}

func TestOnlyWhatNeedsARestartRollsThePods(t *testing.T) {
	before := podOf(t, `config: {cluster: a, sinks: [{name: a, console: {}}]}`)
	for config, rolls := range map[string]bool{
		`{cluster: a, sinks: [{name: b, console: {}}]}`: false,
		`{cluster: a, x-anchors: [1]}`:                  false,
		`{cluster: b}`:                                  true,
		`{cluster: a, watch: {stuckAfter: 1m}}`:         true,
		`{cluster: a, pprof: true}`:                     true,
	} {
		if rolled := !reflect.DeepEqual(before, podOf(t, "config: "+config)); rolled != rolls {
			t.Errorf("%s: rolled is %t", config, rolled)
		}
	}
	for _, mount := range podOf(t, "secretFiles: [a]").Spec.Containers[0].VolumeMounts {
		if mount.SubPath != "" {
			t.Errorf("%s would never be updated", mount.MountPath)
		}
	}
}

func TestTheGoRuntimeIsToldOfTheMemoryLimit(t *testing.T) {
	for values, want := range map[string]string{
		``:                                     "966367641",
		`resources: {limits: {memory: 1.5Gi}}`: "1449551462",
		`resources: {limits: {memory: 200M}}`:  "180000000",
		`resources: {limits: {memory: 200000000}}`: "180000000",
		`resources: {limits: null}`:                "",
		`env: [{name: GOMEMLIMIT, value: 100MiB}]`: "100MiB",
	} {
		var got []string
		for _, variable := range podOf(t, values).Spec.Containers[0].Env {
			if variable.Name == "GOMEMLIMIT" {
				got = append(got, variable.Value)
			}
		}
		if strings.Join(got, ",") != want {
			t.Errorf("%s: GOMEMLIMIT is %q, want %q", values, got, want)
		}
	}
}

func TestTheImageIsNamedByTagOrDigest(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for image, want := range map[string]string{
		`{}`: "jobherald:dev",
		`{repository: example.com/j, tag: v1.2.3}`: "example.com/j:v1.2.3",
		`{tag: "20240101"}`:                        "jobherald:20240101",
		`{tag: v1, digest: "` + digest + `"}`:      "jobherald@" + digest,
	} {
		if got := podOf(t, "image: "+image).Spec.Containers[0].Image; got != want {
			t.Errorf("%s: got %s, want %s", image, got, want)
		}
	}
}

func TestEveryPortFollowsListen(t *testing.T) {
	objects := render(t, `{config: {listen: "0.0.0.0:9100"}, networkPolicy: {enabled: true}}`)
	got := []int32{
		only[appsv1.Deployment](t, objects, "Deployment").Spec.Template.Spec.Containers[0].Ports[0].ContainerPort,
		only[corev1.Service](t, objects, "Service").Spec.Ports[0].Port,
		only[networkingv1.NetworkPolicy](t, objects, "NetworkPolicy").Spec.Ingress[0].Ports[0].Port.IntVal,
	}
	if diff := cmp.Diff([]int32{9100, 9100, 9100}, got); diff != "" {
		t.Error(diff)
	}
}

func TestValuesThatCannotWorkAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		`sinks: []`:                                      "sinks",
		`replicaCount: two`:                              "replicaCount",
		`serviceMonitor: {enable: true}`:                 "enable",
		`config: "cluster: prod"`:                        "config",
		`config: {watch: [a]}`:                           "/config/watch",
		`config: {sinks: [{name: a, webhook: {ur: b}}]}`: "/config/sinks/0/webhook",
		`config: {sinks: [{name: a, console: {}}, null, {name: a, console: {}}]}`:     `two sinks named "a"`,
		`config: {listen: "127.0.0.1:80"}`:                                            "probes cannot find",
		`config: {listen: ":0"}`:                                                      "probes cannot find",
		`config: {watch: {namespaces: ["${TEAM}"]}}`:                                  "config.watch.namespaces holds a ${VAR}",
		`config: {watch: {logLines: "${LINES}"}}`:                                     "config.watch.logLines holds a ${VAR}",
		`config: {watch: {namespaces: [data-*]}}`:                                     "not a namespace's name",
		`config: {watch: {namespaces: [a], excludeNamespaces: [a]}}`:                  "nothing to watch",
		`resources: {limits: {memory: 512MB}}`:                                        "resources.limits.memory",
		`commonLabels: {audited: true}`:                                               "/commonLabels/audited",
		`commonLabels: {center: 123}`:                                                 "/commonLabels/center",
		`commonLabels: {team: "a b"}`:                                                 "/commonLabels/team",
		`commonLabels: {"my team": a}`:                                                "my team",
		`extraObjects: [1]`:                                                           "/extraObjects/0",
		`extraObjects: [{kind: Secret}]`:                                              "extraObjects[0] needs apiVersion",
		`extraObjects: [{apiVersion: v1, kind: A, metadata: {}}]`:                     "extraObjects[0] needs metadata.name",
		`extraObjects: [{apiVersion: v1, kind: A, metadata: {name: a, labels: [b]}}]`: "extraObjects[0] needs a map",
		`extraObjects: ["", "a: ["]`:                                                  "extraObjects[1] is not the YAML",
	} {
		if _, err := template(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", values, err, want)
		}
	}
}
