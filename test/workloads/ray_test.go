package workloads

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
)

// rayDashboard stands in for the one in each head Pod, which the operator reaches through HTTP_PROXY. A job's ID begins with its RayJob's name.
func rayDashboard() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/jobs/{id}", func(w http.ResponseWriter, r *http.Request) {
		switch name, _, _ := strings.Cut(r.PathValue("id"), "-"); name {
		case "fails":
			fmt.Fprint(w, `{"status": "FAILED", "message": "Job entrypoint command failed with exit code 1, last available logs (truncated to 20,000 chars):\npassword=hunter2"}`)
		case "stopped":
			fmt.Fprint(w, `{"status": "STOPPED", "message": "Job was intentionally stopped."}`)
		default:
			fmt.Fprint(w, `{"status": "SUCCEEDED", "message": "Job finished successfully."}`)
		}
	})
	return routes
}

// rayJob's submitter exits with 0 whatever becomes of the program, as the real one does.
func rayJob(name, head string) string {
	return fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: %s, annotations: {jobherald/series: model, jobherald/stuck-after: 1s}},
  spec: {entrypoint: python train.py, submitterPodTemplate: %s, rayClusterSpec: {headGroupSpec: {template: %s}}}}`, name, podTemplate("0"), podTemplate(head))
}

func TestWithTheRealRayOperator(t *testing.T) {
	t.Parallel()
	e := newEnv(harness.NewOn(t, harness.SharedCluster(t)))
	e.install("ray")
	program, err := binaries.RayOperator(e.Context(), func(step string) { fmt.Println(step) })
	e.Must(err)
	dashboard := httptest.NewServer(rayDashboard())
	e.Cleanup(dashboard.Close)
	e.Spawn([]string{"KUBECONFIG=" + e.Cluster.AdminKubeconfig(), "HTTP_PROXY=" + dashboard.URL, "NO_PROXY=127.0.0.1"}, program,
		"--enable-leader-election=false", "--metrics-addr", "0", "--health-probe-bind-address", "0", "--reconcile-concurrency", "4")

	t.Run("a failed program pages, though its Job succeeds", failedRayProgramPages)
	t.Run("a stopped program does not", func(t *testing.T) {
		e := withPresets(t, "ray")
		d := e.Start()
		e.create(rayJob("stopped", cluster.Runs))
		e.want("RayJob", "stopped", "started aborted")
		e.wantPages(d)
	})
	t.Run("a head that cannot start is stuck", func(t *testing.T) {
		e := withPresets(t, "ray")
		d := e.Start()
		e.create(rayJob("waits", "misspelt-image"))
		e.wantSummary(e.want("RayJob", "waits", "started stuck"), "image")
		e.wantPages(d, "trigger model")
	})
	t.Run("wait gives the program's verdict", func(t *testing.T) {
		e := newEnv(harness.New(t))
		e.create(rayJob("fails", cluster.Runs))
		e.WantResult(e.Exec(e.AsAdmin("wait", "rayjob/fails")...), 1, "exit code 1")
	})
}

func failedRayProgramPages(t *testing.T) {
	e := withPresets(t, "ray")
	d := e.Start()
	e.create(rayJob("fails", cluster.Runs))
	e.want("Job", "fails", "started succeeded")
	e.wantSummary(e.want("RayJob", "fails", "started failed"), "RayJob", "entrypoint command failed with exit code 1")
	e.wantPages(d, "trigger model")
	if told := fmt.Sprint(e.Hook.Events(), e.pager.Events(), e.SavedText(), d.Stderr.String()); strings.Contains(told, "hunter2") {
		t.Error("the program's log has left the cluster")
	}

	e.create(rayJob("works", cluster.Runs))
	e.want("RayJob", "works", "started succeeded")
	e.wantPages(d, "trigger model", "resolve model")
}
