//go:build node && upgrade

package node

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/repo"
	"github.com/jobherald/jobherald/test/postgres"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

var earlier = flag.String("earlier", "", "a checkout of the earlier release, with its binary in bin/")

// loadEarlierImage swaps the binary, which is all that the image has of a release.
var loadEarlierImage = sync.OnceValue(func() error {
	if *earlier == "" {
		return errors.New("run `make test-upgrade`, which builds the earlier release")
	}
	ctx, dir, image := context.Background(), filepath.Join(*earlier, "bin"), imageRepository+":earlier"
	file := fmt.Sprintf("FROM %s:%s\nCOPY jobherald /usr/local/bin/\n", imageRepository, imageVersion)
	if err := errors.Join(loadImage(), os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(file), 0o600)); err != nil {
		return err
	}
	archive := filepath.Join(shared.Dir, "earlier.tar")
	for _, args := range [][]string{{"build", "--pull-never", "--tag", image, dir}, {"push", image, "docker-archive:" + archive + ":" + image}} {
		if _, err := child.Output(ctx, []string{"STORAGE_DRIVER=vfs", "BUILDAH_ISOLATION=chroot"}, "buildah", args...); err != nil {
			return err
		}
	}
	return shared.ImportImage(ctx, archive)
})

// upgrade is a release that goes from the earlier chart and image to today's, with the same values.
type upgrade struct {
	*release
	pager    *pagerdutyapi.Server
	slack    *slackapi.Server
	history  historydb.DB
	values   string
	load     *load
	cronJobs map[string]*batchv1.CronJob
	silence  string
	// These name Pods.
	oldLeader, oldStandby, firstNew string
}

// upgradeValues go on from the sinks of releaseValues.
const upgradeValues = `
    - {name: pager, match: {selector: oncall=true}, pagerduty: {url: %q, routingKey: %q}}
    - {name: chat, match: {selector: oncall=true}, slack: {apiURL: %q, token: %q, channel: %q}}
    - %s
  cluster: prod
  api: {anonymous: true}
`

// unschedulable keeps each new Pod pending until the test binds it, so that every stage of the rollout lasts.
const unschedulable = `topologySpreadConstraints=[{"topologyKey": "none", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]`

// newUpgrade returns when the earlier release has open alerts and is under load, and `helm upgrade` has made the first new Pod.
func newUpgrade(t *testing.T) *upgrade {
	t.Helper()
	if err := loadEarlierImage(); err != nil {
		t.Fatal(err)
	}
	u := &upgrade{release: newRelease(t), pager: pagerdutyapi.Start(), slack: slackapi.Start(), cronJobs: map[string]*batchv1.CronJob{}}
	t.Cleanup(u.pager.Close)
	t.Cleanup(u.slack.Close)
	u.history.Postgres = u.startPostgres()
	exposed := func(url string) string { return u.get(cluster.Expose(u.ctx, url)) }
	u.values = fmt.Sprintf(releaseValues, u.namespace, u.busURL) + fmt.Sprintf(upgradeValues, exposed(u.pager.URL+"/v2/enqueue"), u.pager.RoutingKey,
		exposed(u.slack.APIURL), u.slack.Token, slackapi.Channel, historydb.DB{Postgres: exposed(u.history.Postgres)}.Sink("history"))

	u.get(u.helm(u.values, "install", "jobherald", filepath.Join(*earlier, "deploy", "helm", "jobherald"), "--values", "-", "--set", "image.tag=earlier"))
	u.awaitTwoReplicas()
	u.oldLeader = u.leader()
	u.oldStandby = u.podBut(u.oldLeader)
	u.load = &load{release: u.release, verdicts: map[string]event.Type{}}
	u.troublesBefore()
	u.load.begin()
	u.load.awaitMore()

	u.get(u.helm(u.values, "upgrade", "jobherald", repo.Path("deploy", "helm", "jobherald"), "--values", "-", "--set-json", unschedulable))
	u.firstNew = u.podBut(u.oldLeader, u.oldStandby)
	return u
}

func (u *upgrade) startPostgres() (url string) {
	u.Helper()
	// It runs as nobody, who must get through the sandbox's folder.
	u.must(os.Chmod(os.TempDir(), 0o711))
	server, err := postgres.New(u.ctx, "fsync=off")
	u.must(err)
	u.Cleanup(func() { _ = server.Close() })
	return u.get(server.NewDatabase(u.ctx))
}

func (u *upgrade) podBut(known ...string) string {
	u.Helper()
	var others []string
	u.until("another Pod", func() error {
		others = slices.DeleteFunc(u.pods(), func(pod string) bool { return slices.Contains(known, pod) })
		return await.That(len(others) == 1, "there are %v", others)
	})
	return others[0]
}

func (u *upgrade) bind(pod string) {
	u.Helper()
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: corev1.ObjectReference{Name: cluster.NodeName}}
	u.must(shared.CoreV1().Pods(u.namespace).Bind(u.ctx, binding, metav1.CreateOptions{}))
}

// leaseFor decides a race for the Lease, by refusing it to all but the named Pods.
const leaseFor = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [leases]}]
  validations: [{expression: "object.spec.?holderIdentity.orValue('').matches('^($|%[2]s|%[3]s)')"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

// replaceFirst lets the first new Pod start, after which the Deployment removes the old Pod that is named.
func (u *upgrade) replaceFirst(leaving, nextLeader string) {
	u.Helper()
	policy := fmt.Sprintf(leaseFor, u.namespace, u.oldLeader, nextLeader)
	u.get(shared.Kubectl(u.ctx, policy, "create", "--filename", "-"))
	u.until("the policy to hold", func() error {
		_, err := shared.Kubectl(u.ctx, "", "--namespace", u.namespace, "patch", "lease", "jobherald", "--dry-run=server", "--patch", `{"spec": {"holderIdentity": "x"}}`)
		return await.That(strings.Contains(fmt.Sprint(err), "ValidatingAdmissionPolicy"), "got %v", err)
	})
	u.kubectl("annotate", "pod", leaving, corev1.PodDeletionCost+"=-1")
	u.bind(u.firstNew)
	u.until(leaving+" to go", func() error { return await.That(!slices.Contains(u.pods(), leaving), "it is there") })
	if leader := u.leader(); leader != nextLeader {
		u.Fatalf("%s leads, want %s", leader, nextLeader)
	}
	u.get(shared.Kubectl(u.ctx, policy, "delete", "--filename", "-"))
	u.load.awaitMore()
	if log := u.kubectl("logs", u.firstNew); strings.Contains(log, "the history cannot") {
		u.Errorf("the new Pod has not migrated the history at its first try:\n%s", log)
	}
}

func (u *upgrade) replaceSecond() {
	u.Helper()
	u.bind(u.podBut(u.oldLeader, u.oldStandby, u.firstNew))
}

// loseTheNewLeader leaves the Lease to the old standby, which must refuse the state and leave it alone.
func (u *upgrade) loseTheNewLeader() {
	u.Helper()
	u.kubectl("delete", "pod", u.firstNew)
	u.kubectl("wait", "pod/"+u.oldStandby, "--for", "jsonpath={.status.containerStatuses[0].lastState.terminated.exitCode}=7", "--timeout", "3m")
	var pending []string
	u.until("a Pod in its place", func() error {
		pending = strings.Fields(u.kubectl("get", "pods", "--field-selector", "status.phase=Pending", "--output", "jsonpath={.items[*].metadata.name}"))
		return await.That(len(pending) == 2, "there are %v", pending)
	})
	for _, pod := range pending {
		u.bind(pod)
	}
	u.kubectl("wait", "pod/"+u.oldStandby, "--for", "delete", "--timeout", "3m")
	u.firstNew = pending[0]
}

// jobherald runs a command of the release that leads.
func (u *upgrade) jobherald(args ...string) string {
	u.Helper()
	return u.kubectl(append([]string{"exec", u.leader(), "--", "jobherald"}, args...)...)
}
