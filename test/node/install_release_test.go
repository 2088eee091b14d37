//go:build node

package node

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/broker"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/test/internal/repo"
)

// release is one Helm release, with a namespace for its Jobs, a webhook and a NATS server.
type release struct {
	*testing.T
	ctx                 context.Context
	namespace, workload string
	hook                *receiver.Receiver
	bus                 *broker.Broker
	hookURL, busURL     string
}

// The webhook's key comes from a mounted Secret and its URL from the environment, which proves both ways.
// The selector keeps a cluster-wide release to its own Jobs, and the zone is one that only the binary can know.
const releaseValues = `
image: {repository: ` + imageRepository + `, tag: ` + imageVersion + `, pullPolicy: Never}
envFrom: [{secretRef: {name: credentials}}]
secretFiles: [credentials]
config:
  watch: {selector: release=%s, timeZone: Asia/Kathmandu}
  sinks:
    - {name: hook, webhook: {url: "${HOOK_URL}", secretFile: /etc/jobherald/secrets/credentials/KEY}}
    - {name: bus, nats: {url: %q, jetstream: {stream: JOBS, create: true}}}
`

// newRelease builds the image before the test turns parallel, so that the compiler starves no other test.
func newRelease(t *testing.T) *release {
	t.Helper()
	r := &release{T: t, ctx: t.Context(), hook: receiver.Start(), bus: broker.New(t.TempDir())}
	t.Cleanup(r.close)
	r.must(loadImage())
	t.Parallel()
	r.must(r.bus.Start())
	r.namespace, r.workload = r.get(shared.NewNamespace(r.ctx, "jobherald")), r.get(shared.NewNamespace(r.ctx, "workload"))
	r.hookURL, r.busURL = r.get(cluster.Expose(r.ctx, r.hook.URL)), r.get(cluster.Expose(r.ctx, r.bus.URL))
	r.kubectl("label", "namespace", r.namespace, "pod-security.kubernetes.io/enforce=restricted")
	r.kubectl("create", "secret", "generic", "credentials", "--from-literal", "HOOK_URL="+r.hookURL, "--from-literal", "KEY="+r.hook.Secret)
	return r
}

func (r *release) close() {
	if r.Failed() && r.namespace != "" {
		for _, args := range []string{"get pods,events", "logs --prefix --tail 30 --selector app.kubernetes.io/name=jobherald"} {
			r.Log(shared.Kubectl(context.Background(), "", strings.Fields(args+" -n "+r.namespace)...))
		}
	}
	r.hook.Close()
	r.bus.Stop()
	if err := r.hook.Faults(); err != nil {
		r.Error(err)
	}
}

func (r *release) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *release) get(text string, err error) string {
	r.Helper()
	r.must(err)
	return text
}

func (r *release) until(what string, check func() error) {
	r.Helper()
	r.must(await.Until(r.ctx, what, check))
}

func (r *release) kubectl(args ...string) string {
	r.Helper()
	return r.get(shared.Kubectl(r.ctx, "", append([]string{"--namespace", r.namespace}, args...)...))
}

func (r *release) helm(input string, args ...string) (string, error) {
	r.Helper()
	helm := r.get(binaries.Helm(r.ctx, progress))
	return child.OutputWithInput(r.ctx, input, shared.ClientEnv(), helm, append(args, "--namespace", r.namespace)...)
}

func (r *release) helmWithValues(verb, name string, flags ...string) (string, error) {
	r.Helper()
	values := fmt.Sprintf(releaseValues, r.namespace, r.busURL)
	return r.helm(values, append([]string{verb, name, repo.Path("deploy", "helm", "jobherald"), "--values", "-"}, flags...)...)
}

// apply runs `helm install` or `helm upgrade`, and returns the chart's notes when only the new Pods are left.
func (r *release) apply(verb string, flags ...string) string {
	r.Helper()
	notes := r.get(r.helmWithValues(verb, "jobherald", append(flags, "--wait")...))
	r.awaitTwoReplicas()
	return notes
}

func (r *release) awaitTwoReplicas() {
	r.Helper()
	r.kubectl("rollout", "status", "deployment/jobherald", "--timeout", "3m")
	r.until("the former Pods to go", func() error {
		pods := r.pods()
		return await.That(len(pods) == 2, "there are %v", pods)
	})
}

func (r *release) pods() []string {
	r.Helper()
	list, err := shared.CoreV1().Pods(r.namespace).List(r.ctx, metav1.ListOptions{})
	r.must(err)
	var names []string
	for _, pod := range list.Items {
		names = append(names, pod.Name)
		for _, container := range pod.Status.ContainerStatuses {
			if container.RestartCount > 0 {
				r.Fatalf("%s was restarted: %v", pod.Name, container.LastTerminationState.Terminated)
			}
		}
	}
	return names
}

func (r *release) leaseHolder() string {
	r.Helper()
	return r.kubectl("get", "lease", "jobherald", "--output", "jsonpath={.spec.holderIdentity}")
}

func (r *release) leader() (pod string) {
	r.Helper()
	r.until("a leader", func() error {
		holder, pods := r.leaseHolder(), r.pods()
		i := slices.IndexFunc(pods, func(name string) bool { return strings.HasPrefix(holder, name) })
		if i >= 0 {
			pod = pods[i]
		}
		return await.That(i >= 0, "%q is none of %v", holder, pods)
	})
	return pod
}

// runNotes runs each command of the chart's notes that holds the word, and returns all their output.
func (r *release) runNotes(notes, word string) (output string) {
	r.Helper()
	for line := range strings.Lines(notes) {
		if args := strings.Fields(line); slices.Contains(args, word) && args[0] == "kubectl" {
			output += r.get(shared.Kubectl(r.ctx, "", args[1:]...))
		}
	}
	return output
}

// checkRequests reads the API server's audit log, and returns the daemon's requests.
func (r *release) checkRequests() []cluster.Request {
	r.Helper()
	requests, err := shared.RequestsBy(r.namespace, "jobherald")
	r.must(err)
	// Every account may ask who it is, as `jobherald silence add` does, and which API groups the cluster has.
	requests = slices.DeleteFunc(requests, func(request cluster.Request) bool {
		path, _, _ := strings.Cut(request.RequestURI, "?")
		return request.ObjectRef.Resource == "selfsubjectreviews" || path == "/apis"
	})
	writes := 0
	for _, request := range requests {
		object := request.ObjectRef
		if code := request.ResponseStatus.Code; code == http.StatusForbidden || code == http.StatusUnauthorized {
			r.Errorf("refused: %s %s", request.Verb, request.RequestURI)
		}
		if !slices.Contains([]string{"get", "list", "watch"}, request.Verb) {
			writes++
			if object.Namespace != r.namespace || !slices.Contains([]string{"leases", "secrets", "configmaps"}, object.Resource) {
				r.Errorf("wrote to more than its Lease, its state and its silences: %s %s", request.Verb, request.RequestURI)
			}
		}
	}
	if writes == 0 {
		r.Error("the audit log lacks the daemon's own writes")
	}
	r.Logf("the audit log has %d requests, of which %d are writes", len(requests), writes)
	return requests
}
