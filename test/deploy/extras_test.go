package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/repo"
)

func TestCommonLabelsAreOnEveryObjectAndOnThePodsAndNowhereElse(t *testing.T) {
	objects := render(t, readFile(t, "testdata", "everything.yaml"))
	for _, o := range objects {
		want := 1
		if o.Kind == "Deployment" {
			want = 2
		}
		if got := strings.Count(string(o.json), "cost-center"); got != want || o.Labels["example.com/cost-center"] != "123" || o.Labels["audited"] != "true" {
			t.Errorf("%s %s has the labels %v, and names one %d times", o.Kind, o.Name, o.Labels, got)
		}
	}
	if labels := only[appsv1.Deployment](t, objects, "Deployment").Spec.Template.Labels; labels["example.com/cost-center"] != "123" {
		t.Errorf("the Pods have %v", labels)
	}
}

func TestCommonLabelsGiveWayToAllOthersAndNoKeyIsRepeated(t *testing.T) {
	text, err := template(t, `
commonLabels: {app.kubernetes.io/name: other, app.kubernetes.io/instance: other, team: all}
podLabels: {team: "", app.kubernetes.io/name: other}
serviceMonitor: {enabled: true, labels: {team: monitor}}
prometheusRule: {enabled: true, labels: {team: rules}}
dashboard: {enabled: true, labels: {team: grafana}}`)
	must(t, err)
	for document := range strings.SplitSeq(text, "\n---\n") {
		// Unlike the reader of Kubernetes, this one refuses a repeated key.
		var strict struct {
			Metadata struct{ Labels map[string]string }
		}
		must(t, yaml.Unmarshal([]byte(document), &strict))
	}
	objects := parse(t, text)
	teams := map[string]string{"ServiceMonitor/jobherald": "monitor", "PrometheusRule/jobherald": "rules", "ConfigMap/jobherald-dashboard": "grafana"}
	for _, o := range objects {
		team, hasOwn := teams[o.Kind+"/"+o.Name]
		if !hasOwn {
			team = "all"
		}
		if o.Labels["team"] != team || o.Labels["app.kubernetes.io/name"] != "jobherald" || o.Labels["app.kubernetes.io/instance"] != "jobherald" {
			t.Errorf("%s %s has %v", o.Kind, o.Name, o.Labels)
		}
	}
	want := map[string]string{"app.kubernetes.io/name": "jobherald", "app.kubernetes.io/instance": "jobherald", "team": ""}
	if got := only[appsv1.Deployment](t, objects, "Deployment").Spec.Template.Labels; !maps.Equal(got, want) {
		t.Errorf("the Pods have %v", got)
	}
}

func TestExtraObjectsGoThroughTplAndKeepTheirText(t *testing.T) {
	objects := render(t, `
podAnnotations: {odd: "it's \"so\": #1\nand more"}
extraObjects:
  - apiVersion: v1
    kind: Secret
    metadata: {name: '{{ include "jobherald.fullname" . }}-a'}
    stringData:
      "{{ .Release.Name }}.txt": "{{ .Values.podAnnotations.odd }}"
      literal: '{{ "{{" }} .password }}'
      plain: "yes\n---\n"
  - {apiVersion: v1, kind: LimitRange, metadata: {name: b}, spec: {limits: [{type: Pod, max: {memory: 2000000000}}]}}
  - |
    {{- range list "c" "d" }}
    --- # a comment
    apiVersion: v1
    kind: Secret
    metadata: {name: {{ . }}}
    stringData:
      text: |
        one
        ---
        two
    {{- end }}
  - "{{ if .Values.ingress.enabled }}nothing{{ end }}"`)
	got := map[string]map[string]string{}
	for _, secret := range all[corev1.Secret](t, objects, "Secret") {
		got[secret.Name] = secret.StringData
	}
	want := map[string]map[string]string{
		"jobherald-a": {"jobherald.txt": "it's \"so\": #1\nand more", "literal": "{{ .password }}", "plain": "yes\n---\n"},
		"c":           {"text": "one\n---\ntwo\n"},
		"d":           {"text": "one\n---\ntwo\n"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if limits := string(only[json.RawMessage](t, objects, "LimitRange")); !strings.Contains(limits, `"memory":2000000000}`) {
		t.Errorf("the number has changed: %s", limits)
	}
}

func TestAnExtraObjectCannotTakeThePlaceOfAnother(t *testing.T) {
	everything, _, _ := strings.Cut(readFile(t, "testdata", "everything.yaml"), "extraObjects:")
	with := func(objects ...string) error {
		_, err := template(t, everything+"extraObjects: ["+strings.Join(objects, ", ")+"]")
		return err
	}
	like := func(apiVersion, kind, namespace, name string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %q}}", apiVersion, kind, namespace, name)
	}
	for _, o := range render(t, everything) {
		if err := with(like(o.APIVersion, o.Kind, o.Namespace, o.Name)); !strings.Contains(fmt.Sprint(err), "which the chart has too") {
			t.Errorf("for the %s %s, got %v", o.Kind, o.Name, err)
		}
	}
	secret := like("v1", "Secret", "", "herald")
	if err := with(secret, like("v1", "Secret", "jobherald", "herald")); !strings.Contains(fmt.Sprint(err), "which extraObjects[0] has too") {
		t.Errorf("for two of one name, got %v", err)
	}
	must(t, with(secret, like("v1", "ConfigMap", "other", "herald"), like("projectcalico.org/v3", "NetworkPolicy", "", "herald")))
}

func TestTheExtraObjectInTheDocsKeepsItsOwnTemplate(t *testing.T) {
	_, values, _ := strings.Cut(readFile(t, repo.Path("docs", "reference", "chart.md")), "```yaml\ncommonLabels")
	values, _, _ = strings.Cut(values, "```")
	got := string(only[json.RawMessage](t, render(t, "commonLabels"+values), "ExternalSecret"))
	if !strings.Contains(got, `"name":"jobherald-database"`) || !strings.Contains(got, `jobherald:{{ .password | urlquery }}@`) {
		t.Errorf("got %s", got)
	}
}

func TestHelmAddsAndRemovesCommonLabelsAndExtraObjectsInPlace(t *testing.T) {
	c := startCluster(t)
	apply := func(values string) (*appsv1.Deployment, []corev1.Secret) {
		t.Helper()
		_, err := run(t, binaries.Helm, values, "upgrade", "--install", "jobherald", chart, "--values", "-",
			"--namespace", "jobherald", "--create-namespace", "--kubeconfig", c.AdminKubeconfig())
		must(t, err)
		deployment, err := c.AppsV1().Deployments("jobherald").Get(t.Context(), "jobherald", metav1.GetOptions{})
		must(t, err)
		secrets, err := c.CoreV1().Secrets("jobherald").List(t.Context(), metav1.ListOptions{LabelSelector: "team=123"})
		must(t, err)
		return deployment, secrets.Items
	}
	first, _ := apply("")
	with, secrets := apply(`{commonLabels: {team: "123"}, extraObjects: [{apiVersion: v1, kind: Secret, metadata: {name: extra}}]}`)
	if with.UID != first.UID || with.Labels["team"] != "123" || with.Spec.Template.Labels["team"] != "123" || len(secrets) != 1 {
		t.Errorf("with them, there are %d Secrets and %+v", len(secrets), with)
	}
	without, secrets := apply("commonLabels: {}")
	if without.UID != first.UID || !maps.Equal(without.Spec.Template.Labels, first.Spec.Template.Labels) || len(secrets) != 0 {
		t.Errorf("without them, there are %d Secrets and %+v", len(secrets), without)
	}
}
