package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

var (
	teams = strings.Fields("billing search payments ledger growth risk media catalog identity logistics analytics platform support ads maps research")
	nouns = strings.Fields("invoice order index report thumbnail session model feature audit customer shipment price review ticket snapshot tenant")
	verbs = strings.Fields("export import sync backup cleanup rollup train score migrate render reconcile compact notify archive verify crawl")

	sidecars       = strings.Fields("cloud-sql-proxy log-shipper otel-agent vault-agent")
	initContainers = strings.Fields("fetch-config wait-for-db git-clone download-inputs")
)

// dice makes choices that depend only on a name, so that each run of the benchmark has the same objects.
type dice struct{ *rand.Rand }

func diceFor(name string) dice { return dice{rand.New(rand.NewChaCha8(sha256.Sum256([]byte(name))))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) hex(digits int) string {
	text := make([]byte, digits)
	for i := range text {
		text[i] = "0123456789abcdef"[d.IntN(16)]
	}
	return string(text)
}

// workload is what an author writes. The runs of a CronJob share one, and each other Job has its own.
type workload struct {
	// labels is empty if the author has labelled only the Pod template.
	labels, podLabels           map[string]string
	annotations, podAnnotations map[string]string
	containers, initContainers  []corev1.Container
}

// workload makes the containers from defaulted, which has been through the API server.
func (w work) workload(defaulted corev1.Container) workload {
	d, isOneOff := diceFor(w.name), w.cronJob == ""
	if !isOneOff {
		d = diceFor(w.cronJob)
	}
	team, app := d.pick(teams...), d.pick(nouns...)+"-"+d.pick(verbs...)
	version := fmt.Sprintf("%d.%d.%d", d.IntN(4), d.IntN(30), d.IntN(10))
	l := workload{
		podLabels:      d.labels(team, app, version),
		annotations:    d.annotations(team, app),
		podAnnotations: map[string]string{"checksum/config": d.hex(64)},
	}
	if isOneOff {
		l.podLabels["example.com/run-id"] = d.hex(16)
		version += "-" + d.hex(7)
	}
	if d.oneIn(2) {
		l.labels = maps.Clone(l.podLabels)
	}
	image := fmt.Sprintf("registry.example.com/%s/%s:%s", team, app, version)
	l.containers = []corev1.Container{d.container(defaulted, d.pick(app, app, "main", "worker"), image, 5+d.IntN(26))}
	if d.oneIn(4) {
		name := d.pick(sidecars...)
		l.containers = append(l.containers, d.container(defaulted, name, fmt.Sprintf("registry.example.com/platform/%s:1.%d", name, d.IntN(5)), 3))
	}
	if d.oneIn(3) {
		l.initContainers = []corev1.Container{d.container(defaulted, d.pick(initContainers...), image, 3)}
	}
	return l
}

func (d dice) labels(team, app, version string) map[string]string {
	labels := map[string]string{"team": team, "app.kubernetes.io/name": app}
	if d.oneIn(2) {
		maps.Copy(labels, map[string]string{
			"app.kubernetes.io/instance": app + "-" + d.pick("prod", "staging", "eu", "us"), "app.kubernetes.io/version": version,
			"app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": app + "-" + version,
		})
	}
	if d.oneIn(3) {
		labels["example.com/cost-center"] = fmt.Sprint("cc-", 1000+d.IntN(200))
	}
	if d.oneIn(4) {
		labels["example.com/commit"] = d.hex(40)
	}
	return labels
}

func (d dice) annotations(team, app string) map[string]string {
	annotations := map[string]string{"example.com/pipeline": fmt.Sprintf("https://ci.example.com/%s/%s/runs/%d", team, app, d.IntN(1e7))}
	if d.oneIn(2) {
		annotations["argocd.argoproj.io/tracking-id"] = fmt.Sprintf("%s:batch/Job:%s/%s", team, namespace, app)
	}
	if d.oneIn(4) {
		annotations["jobherald/expected-duration"] = fmt.Sprint(3+d.IntN(20), "h") // longer than the benchmark
	}
	return annotations
}

func (d dice) container(defaulted corev1.Container, name, image string, variables int) corev1.Container {
	c := *defaulted.DeepCopy()
	c.Name, c.Image = name, image
	c.Command = []string{"/usr/local/bin/" + name, "--input=s3://" + d.pick(teams...) + "/" + d.hex(12)}
	size := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(d.pick("100m", "500m", "1", "4")),
		corev1.ResourceMemory: resource.MustParse(d.pick("128Mi", "512Mi", "2Gi", "8Gi")),
	}
	c.Resources, c.Env = corev1.ResourceRequirements{Requests: size, Limits: size}, nil
	for i := range variables {
		noun := d.pick(nouns...)
		c.Env = append(c.Env, corev1.EnvVar{
			Name: fmt.Sprintf("%s_URL_%d", strings.ToUpper(noun), i), Value: fmt.Sprintf("https://%s-%s.%s.example.com/v1", noun, d.hex(4), d.pick(teams...)),
		})
	}
	return c
}

func (l workload) applyTo(spec *corev1.PodSpec) {
	spec.Containers, spec.InitContainers = slices.Clone(l.containers), slices.Clone(l.initContainers)
}

// failure is how a container ends badly. Half of those that exit by themselves leave a message.
func (d dice) failure() corev1.ContainerStateTerminated {
	if d.oneIn(6) {
		return corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}
	}
	ended := corev1.ContainerStateTerminated{ExitCode: 1 + d.Int32N(3), Reason: "Error"}
	if d.oneIn(2) {
		return ended
	}
	fault := d.pick("connection refused", "context deadline exceeded", "duplicate key violates a unique constraint", "403 Forbidden", "unexpected end of input")
	ended.Message = fmt.Sprintf("cannot %s %s %d: %s (request %s)", d.pick(verbs...), d.pick(nouns...), d.IntN(1e8), fault, d.hex(32))
	for range d.IntN(8) {
		ended.Message += fmt.Sprintf("\n  File \"/app/%s/%s.py\", line %d, in %s", d.pick(teams...), d.pick(nouns...), d.IntN(900), d.pick(verbs...))
	}
	return ended
}
