package deploy

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/internal/repo"
)

func startCluster(t *testing.T) *cluster.Cluster {
	t.Helper()
	c, err := cluster.Start(t.Context(), func(string) {})
	must(t, err)
	t.Cleanup(c.Stop)
	return c
}

func kubectl(t *testing.T, c *cluster.Cluster, input string, args ...string) {
	t.Helper()
	_, err := run(t, binaries.Kubectl, input, append(args, "--kubeconfig", c.AdminKubeconfig(), "--cache-dir", c.Dir)...)
	must(t, err)
}

// The API server warns of a Deployment whose Pods would break the namespace's restricted level.
func TestTheAPIServerTakesEveryObjectWithoutAWarning(t *testing.T) {
	c := startCluster(t)
	kubectl(t, c, "", "apply", "--warnings-as-errors", "--kustomize", repo.Path("deploy", "manifest"))
	var builtIn strings.Builder
	for _, o := range render(t, readFile(t, "testdata", "everything.yaml")) {
		isTooNew := strings.HasPrefix(o.Kind, "ValidatingAdmissionPolicy") && binaries.KubernetesBefore("1.30")
		if !strings.HasPrefix(o.APIVersion, "monitoring.coreos.com/") && !isTooNew {
			builtIn.Write(o.json)
		}
	}
	kubectl(t, c, builtIn.String(), "apply", "--warnings-as-errors", "--validate=strict", "--filename", "-")
}

var (
	selector = regexp.MustCompile(`\b((?:jobherald|process|go)_\w+)(?:\{([^}]*)\})?`)
	matcher  = regexp.MustCompile(`(\w+)(?:=|!=|=~)"([^"]*)"`)
	grouping = regexp.MustCompile(`by \(([^)]*)\)`)
	// Prometheus adds these.
	targetLabels = []string{"cluster", "namespace", "job", "instance"}
)

// checkExported fails unless each metric in the query is scraped, with the labels and label values that it names.
func checkExported(t *testing.T, query, scraped string) {
	t.Helper()
	selectors := selector.FindAllStringSubmatch(query, -1)
	if len(selectors) == 0 {
		t.Errorf("no metric is known in: %s", query)
	}
	for _, found := range selectors {
		wanted := []string{`[{ ]`}
		for _, m := range matcher.FindAllStringSubmatch(found[2], -1) {
			for value := range strings.SplitSeq(m[2], "|") {
				if !slices.Contains(targetLabels, m[1]) {
					wanted = append(wanted, fmt.Sprintf(`\{(.*,)?%s="%s"`, m[1], value))
				}
			}
		}
		for _, by := range grouping.FindAllStringSubmatch(query, -1) {
			for label := range strings.SplitSeq(by[1], ", ") {
				if !slices.Contains(targetLabels, label) {
					wanted = append(wanted, `\{(.*,)?`+label+`="`)
				}
			}
		}
		for _, rest := range wanted {
			if !regexp.MustCompile("(?m)^" + found[1] + rest).MatchString(scraped) {
				t.Errorf("the daemon exports nothing like %s%s", found[1], rest)
			}
		}
	}
}

func TestEveryMetricInUseIsExportedAndEveryExportedOneIsInTheDocs(t *testing.T) {
	scraped := scrapeAWorkingDaemon(t)
	for _, rule := range alertRules(t) {
		checkExported(t, rule.Expr, scraped)
	}
	for _, query := range dashboardQueries(t) {
		checkExported(t, query, scraped)
	}
	docs := readFile(t, repo.Path("docs", "tasks", "monitor.md"))
	for _, declared := range regexp.MustCompile(`# TYPE (jobherald_\w+)`).FindAllStringSubmatch(scraped, -1) {
		if !strings.Contains(docs, "| `"+declared[1]+"` |") {
			t.Errorf("docs/tasks/monitor.md lacks %s", declared[1])
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(jobherald_\\w+)` \\|").FindAllStringSubmatch(docs, -1) {
		if !strings.Contains(scraped, "# TYPE "+row[1]+" ") {
			t.Errorf("docs/tasks/monitor.md has %s, which is not exported", row[1])
		}
	}
}

// scrapeAWorkingDaemon returns the metrics of a leader that has served its page, has seen a CronJob's run succeed and a Job fail, and has learned a series's duration.
func scrapeAWorkingDaemon(t *testing.T) string {
	t.Helper()
	ctx, c := t.Context(), startCluster(t)
	binary, err := daemon.InstallForLoad(ctx, c.Dir)
	must(t, err)
	heartbeat := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer heartbeat.Close()
	config := fmt.Sprintf("{listen: '127.0.0.1:0', watch: {learnDurations: true}, heartbeat: {url: %q}, sinks: [%s], api: {listen: '127.0.0.1:0', anonymous: true}}",
		heartbeat.URL, fmt.Sprintf("{name: history, history: {sqlite: %q}}", filepath.Join(c.Dir, "history.db")))
	account, err := c.NewInstall(ctx)
	must(t, err)
	d, err := daemon.Start(binary, account.Kubeconfig, writeFile(t, c.Dir, "config.yaml", config))
	must(t, err)
	defer d.Kill()
	must(t, d.AwaitReady(ctx))
	page, err := d.AwaitPage(ctx)
	must(t, err)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, page, nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())

	_, err = c.BatchV1().CronJobs("default").Create(ctx, &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Name: "yearly"},
		Spec:       batchv1.CronJobSpec{Schedule: "@yearly", JobTemplate: batchv1.JobTemplateSpec{Spec: jobs.Real("", "", "0").Spec}},
	}, metav1.CreateOptions{})
	must(t, err)
	kubectl(t, c, "", "create", "job", "by-hand", "--from", "cronjob/yearly")
	for i := range 10 {
		_, err = c.BatchV1().Jobs("default").Create(ctx, jobs.Real("default", fmt.Sprint("etl-", i), "0", jobs.Annotated("jobherald/series", "etl")), metav1.CreateOptions{})
		must(t, err)
	}
	_, err = c.BatchV1().Jobs("default").Create(ctx, jobs.Real("default", "broken", "1"), metav1.CreateOptions{})
	must(t, err)
	var scraped string
	must(t, d.Until(ctx, "the verdicts", func() (err error) {
		scraped, err = d.Get(ctx, "/metrics")
		hasBoth := strings.Contains(scraped, "\njobherald_cronjob_last_success_timestamp_seconds{") && strings.Contains(scraped, "\njobherald_series_usual_duration_seconds{")
		return errors.Join(err, await.That(hasBoth && strings.Contains(scraped, "\njobherald_alerts{"), "there are no metrics for them"))
	}))
	return scraped
}
