package diagnose_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

func read(t *testing.T, metadata, spec, status string) diagnose.Observation {
	t.Helper()
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte(`
metadata: {name: p, uid: p, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: j, uid: u, controller: true}]`+metadata+`}
spec: {`+spec+`}
status: {`+status+`}`), &pod); err != nil {
		t.Fatal(err)
	}
	return diagnose.Read(&pod, false)
}

// said is each of a Pod's failures, and what it waits for, as "sentence | hint".
func said(seen diagnose.Observation) string {
	var all []string
	add := func(e diagnose.Explanation) { all = append(all, e.Sentence+" | "+e.Cause.Hint) }
	for i := range seen.Failures {
		add(diagnose.ExplainFailure(&seen.Failures[i]))
	}
	if seen.Waiting != nil {
		add(diagnose.ExplainWaiting(seen.Waiting, seen.Pod))
	}
	return strings.Join(all, "\n")
}

// The messages are the kubelet's, the scheduler's and containerd's.
func TestWhatIsSaidOfAPod(t *testing.T) {
	const (
		plain       = "restartPolicy: Never, containers: [{name: main, image: 'app:1'}]"
		podLimit    = "restartPolicy: Never, resources: {limits: {memory: 1Gi}}, "
		outOfMemory = "phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]"
	)
	evicted := func(message string) string {
		return "phase: Failed, reason: Evicted, message: " + strconv.Quote(message)
	}
	unschedulable := func(message string) string {
		return `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: ` + strconv.Quote(message) + "}]"
	}
	pulling := func(message string) string {
		return "containerStatuses: [{name: main, state: {waiting: {reason: ImagePullBackOff, message: " + strconv.Quote(message) + "}}}]"
	}
	for name, c := range map[string]struct{ spec, status, want string }{
		"a volume's limit":     {plain, evicted(`Usage of EmptyDir volume "tmp" exceeds the limit "1Mi". `), `"1Mi"\. \| Raise the sizeLimit[^;]*$`},
		"a container's limit":  {plain, evicted(`Container main exceeded its local ephemeral storage limit "1Mi". `), `\| Raise that container's ephemeral-storage limit[^;]*$`},
		"the containers' sum":  {plain, evicted("Pod ephemeral local storage usage exceeds the total limit of containers 1Mi. "), `\| Raise its containers' [^;]*$`},
		"a full node refuses":  {plain, evicted("Pod was rejected: The node had condition: [DiskPressure]. "), `^Pod p was refused by its node: The node had .*\| Free disk space[^;]*$`},
		"a full node evicts":   {plain, evicted("The node was low on resource: ephemeral-storage. "), `^Pod p was evicted: .*\| Free disk space.*; .*DisruptionTarget`},
		"a node low on memory": {plain, evicted("The node was low on resource: memory. "), `\| Raise its memory request.*; .*DisruptionTarget`},

		"the Pod's memory limit": {podLimit + "containers: [{name: main}]", outOfMemory, `\(the Pod's limit is 1Gi\) \| Raise the memory limit in the Pod's resources`},
		"both memory limits":     {podLimit + "containers: [{name: main, resources: {limits: {memory: 5Mi}}}]", outOfMemory, `\(limit 5Mi\) \| .*or the Pod's of 1Gi`},
		"no memory limit":        {plain, outOfMemory, `ran out of memory \| Raise the memory request`},

		"no device":      {plain, unschedulable("0/1 nodes are available: 1 cannot allocate all claims. still not schedulable"), `\| Check that the Pod's ResourceClaims`},
		"no claim yet":   {plain + ", resourceClaims: [{name: gpu}]", "", `\| Check that the Pod's ResourceClaims`},
		"no volume":      {plain, unschedulable("0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims."), `\| Check that the Pod's PersistentVolumeClaims`},
		"no scheduler":   {plain + ", schedulerName: other", "", `\| Check that this scheduler is running`},
		"too little CPU": {plain, unschedulable("0/1 nodes are available: 1 Insufficient cpu. no new claims to deallocate"), `\| Lower its requests`},

		"the image is named once": {
			plain, pulling(`Back-off pulling image "app:1": ErrImagePull: rpc error: code = NotFound desc = failed to pull and unpack image "app:1": ` +
				`failed to resolve reference "app:1": 403 Forbidden`), `^container main cannot pull image app:1: 403 Forbidden \|`,
		},
		"a start fails once": {
			plain, `containerStatuses: [{name: main, state: {terminated: {exitCode: 128, reason: StartError, message: "failed to create containerd task: ` +
				`failed to create shim task: OCI runtime create failed: runc create failed: unable to start container process: exec: no such file"}}}]`,
			`^container main could not be started: exec: no such file \|`,
		},
		"a backoff that says no more": {plain, pulling(`Back-off pulling image "app:1"`), `^container main cannot pull image app:1 \|`},
	} {
		if got := said(read(t, "", c.spec, c.status)); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// Until the kubelet has killed the container, the Pod's status says only that it is being created.
func TestAPodThatDoesNotStartGetsTheAdviceForItsWarning(t *testing.T) {
	for reason, want := range map[string]string{
		"FailedPostStartHook": "Correct the hook", "FailedPrepareDynamicResources": "ResourceClaims", "FailedMount": "Check its volumes", "": "Check its volumes",
	} {
		hint := diagnose.ExplainWaiting(&state.Waiting{Obstacle: state.ContainerCreating, Reason: reason}, state.Pod{Name: "p"}).Cause.Hint
		if !strings.Contains(hint, want) {
			t.Errorf("%q: got %q, want %q in it", reason, hint, want)
		}
	}
}

func TestAContainersOwnRestartPolicyDecidesWhetherItHasEnded(t *testing.T) {
	const rule = "restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]"
	for _, c := range []struct {
		podPolicy, container, code string
		hasEnded                   bool
	}{
		{"Never", rule, "42", false}, {"Never", rule, "1", true}, {"OnFailure", rule, "1", true},
		{"Never", "restartPolicy: OnFailure", "1", false}, {"Never", "restartPolicy: OnFailure", "0", true},
	} {
		seen := read(t, "", "restartPolicy: "+c.podPolicy+", containers: [{name: main, "+c.container+"}, {name: other}]",
			"containerStatuses: [{name: main, state: {terminated: {exitCode: "+c.code+"}}}, {name: other, state: {running: {}}}]")
		if hasEnded := len(seen.Containers) > 0; hasEnded != c.hasEnded || c.code != "0" && (seen.Failures[0].Key == "p") != c.hasEnded {
			t.Errorf("%+v: the containers are %+v, and the failures %+v", c, seen.Containers, seen.Failures)
		}
	}
}
