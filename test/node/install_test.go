//go:build node

package node

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestInstallLosesNothingThroughALeadersDeletionAndAnUpgrade(t *testing.T) {
	r := newRelease(t)
	notes := r.apply("install")
	if output := r.runNotes(notes, "exec"); !strings.Contains(output, r.leader()) {
		t.Errorf("the commands in the notes do not name the leader:\n%s", output)
	}
	r.checkImage()

	stream := r.startJobs()
	stream.awaitMore()
	r.kubectl("delete", "pod", r.leader())
	r.awaitTwoReplicas()
	stream.awaitMore()

	// With the webhook down, its backlog must pass from the old Pods to the new ones.
	r.hook.Down()
	before := r.pods()
	r.apply("upgrade", "--set", "config.watch.stuckAfter=10m")
	if slices.ContainsFunc(r.pods(), func(pod string) bool { return slices.Contains(before, pod) }) {
		t.Errorf("the upgrade left some of %v", before)
	}
	stream.awaitMore()
	r.hook.Answer(nil)

	r.awaitVerdicts(stream.stop())
	r.checkRequests()
	r.checkUninstall(notes)
}

func TestInstallWithRolesAloneIsNeverRefusedAndStaysInItsNamespaces(t *testing.T) {
	r := newRelease(t)
	notes := r.apply("install", "--set", "config.watch.namespaces={"+r.workload+"}", "--set", "config.watch.logLines=5",
		// Only a sink for people has the daemon read the silences.
		"--set-json", `config.sinks[2]={"name": "people", "alerts": {}, "match": {"namespaces": ["none"]}, "webhook": {"url": "${HOOK_URL}"}}`)
	if names := r.kubectl("get", "clusterroles,clusterrolebindings", "--output", "name"); strings.Contains(names, r.namespace) {
		t.Errorf("the release has cluster-wide rights:\n%s", names)
	}

	stream := r.startJobs()
	stream.awaitMore()
	r.kubectl("delete", "pod", r.leader())
	r.awaitTwoReplicas()
	stream.awaitMore()
	verdicts := stream.stop()
	// This one keeps its Pod, so there is a log to read.
	kept, err := r.createJob("kept", "echo last words; exit 1")
	r.must(err)
	verdicts[string(kept.UID)] = event.JobFailed
	r.awaitVerdicts(verdicts)
	r.kubectl("exec", "deployment/jobherald", "--", "jobherald", "redeliver")
	r.kubectl("exec", "deployment/jobherald", "--", "jobherald", "silence", "add", r.workload, "--for", "1h")

	used := map[string]bool{}
	for _, request := range r.checkRequests() {
		object := request.ObjectRef
		used[strings.TrimSuffix(object.Resource+"/"+object.Subresource, "/")] = true
		if object.Namespace != r.namespace && object.Namespace != r.workload {
			t.Errorf("a request left the two namespaces: %s %s", request.Verb, request.RequestURI)
		}
	}
	granted := []string{"configmaps", "cronjobs", "events", "jobs", "leases", "namespaces", "pods", "pods/log", "secrets"}
	if got := slices.Sorted(maps.Keys(used)); !slices.Equal(got, granted) {
		t.Errorf("the daemon used %v, and is granted %v", got, granted)
	}
	r.checkUninstall(notes)
}

func TestInstallReloadsSinksWithoutARestart(t *testing.T) {
	r := newRelease(t)
	r.apply("install")
	before := r.pods()

	r.apply("upgrade", "--set-json", `config.sinks=[{"name": "added", "console": {}}]`)
	// The kubelet refreshes a Pod's files within two minutes, or at once if the Pod changes.
	touches := 0
	r.until("the new sink", func() error {
		touches++
		r.kubectl("annotate", "pods", "--all", "--overwrite", fmt.Sprintf("test.jobherald/touch=%d", touches))
		metrics := r.kubectl("get", "--raw", "/api/v1/namespaces/"+r.namespace+"/pods/"+r.leader()+":8080/proxy/metrics")
		return await.That(strings.Contains(metrics, `sink="added"`), "no metric names it")
	})
	if after := r.pods(); !slices.Equal(before, after) {
		t.Errorf("the Pods changed from %v to %v", before, after)
	}
}

func TestInstallOutlastsABadUpgradeAndASecondRelease(t *testing.T) {
	r := newRelease(t)
	r.apply("install")
	leader := r.leader()

	if _, err := r.helmWithValues("install", "second"); err == nil || !strings.Contains(err.Error(), "jobherald-state") {
		t.Errorf("a second release must not share the Lease and the state; got %v", err)
	}
	// The values schema cannot know this to be wrong.
	r.get(r.helmWithValues("upgrade", "jobherald", "--set", "config.watch.timeZone=Europe/Berln"))
	r.until("the new Pod to say what is wrong", func() error {
		described := r.kubectl("describe", "pods")
		return await.That(strings.Contains(described, `"Europe/Berln" is not a time zone`), "%s", described)
	})

	job, err := r.createJob("meanwhile", "true")
	r.must(err)
	r.awaitVerdicts(map[string]event.Type{string(job.UID): event.JobSucceeded})
	if holder := r.leaseHolder(); !strings.HasPrefix(holder, leader) {
		t.Errorf("the leader was %s, and is %s", leader, holder)
	}
}

func (r *release) checkImage() {
	r.Helper()
	want := fmt.Sprintf("jobherald %s (revision %s,", imageVersion, imageRevision)
	if got := r.kubectl("exec", "deployment/jobherald", "--", "jobherald", "version"); !strings.HasPrefix(got, want) {
		r.Errorf("the version is %q, want %q", got, want)
	}
	if _, err := shared.Kubectl(r.ctx, "", "-n", r.namespace, "exec", "deployment/jobherald", "--", "sh", "-c", "true"); err == nil ||
		!strings.Contains(err.Error(), "not found") {
		r.Errorf("the image has a shell (%v)", err)
	}
	// check fails unless the file is there and holds certificates. It connects to nothing.
	const trusting = `{sinks: [{name: a, webhook: {url: "https://example.com", tls: {caFile: /etc/ssl/certs/ca-certificates.crt}}}]}`
	r.get(shared.Kubectl(r.ctx, trusting, "-n", r.namespace, "exec", "--stdin", "deployment/jobherald", "--", "jobherald", "check", "--config", "/dev/stdin"))
}

// checkUninstall wants just the Lease, the state and any silences left, and those gone after the commands in the notes.
func (r *release) checkUninstall(notes string) {
	r.Helper()
	_, err := r.createJob("running", "trap exit TERM; sleep 3600 & wait")
	r.must(err)
	r.get(r.helm("", "uninstall", "jobherald", "--wait"))
	r.until("the Pods to go", func() error { return await.That(len(r.pods()) == 0, "some are left") })
	left := func() string {
		return r.kubectl("get", "all,configmaps,leases,poddisruptionbudgets,roles,rolebindings,secrets,serviceaccounts", "--output", "name")
	}
	if names := left(); !strings.Contains(names, "lease.coordination.k8s.io/jobherald\n") || !strings.Contains(names, "secret/jobherald-state\n") {
		r.Errorf("the Lease and the state should be left, and there are:\n%s", names)
	}
	r.runNotes(notes, "delete")
	if names := left(); strings.Contains(names, "jobherald") {
		r.Errorf("these are left:\n%s", names)
	}
	if names := r.kubectl("get", "clusterroles,clusterrolebindings,roles,rolebindings", "--all-namespaces", "--output", "name"); strings.Contains(names, r.namespace) {
		r.Errorf("rights are left:\n%s", names)
	}
	r.kubectl("delete", "jobs", "--all", "--namespace", r.workload, "--cascade=foreground", "--timeout", "3m")
	r.kubectl("delete", "namespaces", r.workload, r.namespace, "--timeout", "3m")
}
