//go:build node

package node

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

// localVolume stands in for a provisioner. Its folder belongs to root, and the kubelet applies fsGroup to it as it does to a cloud's disk.
const localVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: history}
spec:
  capacity: {storage: 5Gi}
  accessModes: [ReadWriteOnce]
  local: {path: %q}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}
`

func TestInstallWithSQLiteKeepsARunThroughARestart(t *testing.T) {
	r, folder := newRelease(t), filepath.Join(shared.Dir, "history")
	r.must(os.Mkdir(folder, 0o700))
	r.get(shared.Kubectl(r.ctx, fmt.Sprintf(localVolume, folder, cluster.NodeName), "create", "--filename", "-"))
	r.get(r.helmWithValues("install", "jobherald", "--wait", "--set", "replicaCount=1", "--set", "config.api.kubernetes=true",
		"--set-json", `config.sinks=[{"name": "history", "history": {"sqlite": "/var/lib/jobherald/history.db"}}]`))
	r.kubectl("rollout", "status", "deployment/jobherald", "--timeout", "3m")
	r.kubectl("create", "rolebinding", "caller", "--clusterrole", "view", "--serviceaccount", r.workload+":default", "--namespace", r.workload)
	token := strings.TrimSpace(r.kubectl("create", "token", "default", "--namespace", r.workload))

	job, err := r.createJob("answers", "printf 42 >/dev/termination-log", jobs.TTLZero, jobs.Annotated("jobherald/result", "termination-message"))
	r.must(err)
	first := r.leader()
	r.wantRun(first, string(job.UID)+"?wait=3m", token)

	r.kubectl("delete", "pod", first)
	r.kubectl("rollout", "status", "deployment/jobherald", "--timeout", "3m")
	r.wantRun(r.leader(), string(job.UID), token)
}

// wantRun asks the Pod at its address in the API's Service, which this node does not route.
func (r *release) wantRun(pod, path, token string) {
	r.Helper()
	var host, port string
	r.until("the Service to have "+pod, func() error {
		endpoint := r.kubectl("get", "endpointslices", "--selector", "kubernetes.io/service-name=jobherald-api", "--output",
			fmt.Sprintf(`jsonpath={.items[*].endpoints[?(@.targetRef.name==%q)].addresses[0]} {.items[*].ports[0].port}`, pod))
		_, err := fmt.Sscan(endpoint, &host, &port)
		return cmp.Or(err, await.That(net.ParseIP(host) != nil, "it has %q", endpoint))
	})
	request, err := http.NewRequestWithContext(r.ctx, http.MethodGet, "http://"+net.JoinHostPort(host, port)+"/api/v1/runs/"+path, http.NoBody)
	r.must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) // past any proxy
	r.must(err)
	defer response.Body.Close()
	var run event.Data
	r.must(json.NewDecoder(response.Body).Decode(&run))
	if run.Job == nil || run.Job.Outcome != event.OutcomeSucceeded || run.Result != "42" {
		r.Fatalf("%s answers %s with %+v", pod, response.Status, run)
	}
}
