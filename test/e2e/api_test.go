package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	adminToken   = "the-token-that-opens-all"
	adminAccess  = `listen: "127.0.0.1:0", tokens: [{name: admin, token: ` + adminToken + `, namespaces: ["*"]}]`
	openRequests = "jobherald_api_open_requests"
)

// apiClient calls one replica's API with one token.
type apiClient struct {
	*harness.Env
	server, token string
}

func apiOf(e *harness.Env, d *daemon.Daemon, token string) apiClient {
	return apiClient{e, "http://" + e.AwaitLog(d, "serving the API").Address, token}
}

// open takes a path, or a route under /api/v1/.
func (c apiClient) open(route, accept string) (*http.Response, error) {
	if !strings.HasPrefix(route, "/") {
		route = "/api/v1/" + route
	}
	request, err := http.NewRequestWithContext(c.Context(), http.MethodGet, c.server+route, nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Accept": {accept}}
	return http.DefaultClient.Do(request)
}

// get gives the status, a space and the body.
func (c apiClient) get(route string) string {
	response, err := c.open(route, "application/json")
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func (c apiClient) want(route, pattern string) {
	c.Helper()
	if got := c.get(route); !regexp.MustCompile(pattern).MatchString(got) {
		c.Errorf("%s gives %s, want %s", route, got, pattern)
	}
}

// follow returns what gives the next event's subject, or "" at the stream's end.
func (c apiClient) follow(query string) (next func() string) {
	c.Helper()
	response, err := c.open("events?"+query, "text/event-stream")
	c.Must(err)
	c.Cleanup(func() { response.Body.Close() })
	harness.WantEqual(c.Env, "the stream's status", response.StatusCode, http.StatusOK)
	lines := bufio.NewScanner(response.Body)
	return func() string {
		var got event.Event
		for got.ID == "" && lines.Scan() {
			data, isData := strings.CutPrefix(lines.Text(), "data: ")
			if isData {
				c.Must(json.Unmarshal([]byte(data), &got))
			}
		}
		return got.Subject
	}
}

func verdictRoute(job *batchv1.Job) string { return "runs/" + string(job.UID) + "?wait=3m" }

func startCommand(e *harness.Env, args ...string) *daemon.Daemon {
	e.Helper()
	d := &daemon.Daemon{Process: e.Spawn(nil, e.Binary, args...)}
	e.Must(d.AwaitReady(e.Context()))
	return d
}

func TestEveryReplicaAnswersAWaitAndHistoryPrintsTheRuns(t *testing.T) {
	e := harness.New(t)
	e.ExtraConfig = "api: {" + adminAccess + "}"
	args := []string{"run", "--kubeconfig", e.Kubeconfig, "--config", e.WriteConfig(), "--history", filepath.Join(e.TempDir(), "history.db")}
	leader, follower := startCommand(e, args...), startCommand(e, args...)
	api := apiOf(e, follower, adminToken)

	// The Job is deleted the moment that it ends.
	brief := e.Create(jobs.Real(e.Namespace, "brief", cluster.Runs, jobs.TTLZero))
	answer := make(chan string, 1)
	go func() { answer <- api.get(verdictRoute(brief)) }()
	e.AwaitMetric(follower, openRequests, 1)
	e.EndPod(brief, 0)
	if got := <-answer; !regexp.MustCompile(`^200 .*"outcome":"succeeded"`).MatchString(got) {
		t.Errorf("the wait gave %s", got)
	}
	e.AwaitGone(brief)
	apiOf(e, leader, adminToken).want(verdictRoute(brief), `^200 .*"outcome":"succeeded"`)

	broken := e.CreateForeign("broken", jobs.StartedNow(), jobs.FailedNow())
	api.want(verdictRoute(broken), `^200 .*"outcome":"failed"`)
	e.Environment = []string{"JOBHERALD_TOKEN=" + adminToken + "\n", "JOBHERALD_SERVER=" + api.server + "/"}
	table := e.Exec("history", "--kubeconfig", e.Kubeconfig, "-A")
	if !regexp.MustCompile(`(?m)^NAMESPACE +NAME +SERIES +OUTCOME +DURATION +AGE +CAUSE\n(\S+ +(broken +broken +failed|brief +brief +succeeded) +\d+s +\w+ +-\n){2}\z`).MatchString(table.Stdout) {
		t.Errorf("the table is %+v", table)
	}
	var run event.Data
	e.Must(json.Unmarshal([]byte(e.Exec("history", "-n", e.Namespace, "--outcome", "failed", "--since", "1h", "-o", "json").Stdout), &run))
	harness.WantEqual(e, "the failed run", run.Job.UID, string(broken.UID))
	e.WantResult(e.Exec("history", e.Namespace+"/brief"), 0, "NAME   SERIES", "brief  brief   succeeded")
	e.WantResult(e.Exec("history", "-A", "--limit", "1"), 0, "the newest 1 run")
	e.WantResult(e.Exec("history", "--kubeconfig", e.Kubeconfig), 0, "No runs found in namespace "+e.Account.Namespace, "add -A")
	harness.WantEqual(e, "the remark where -A would not help", e.Exec("history", "other/brief").Stderr, "No runs found in namespace other.\n")
	e.WantResult(e.Exec("history", "-A", "--outcome", "failed", "--outcome", "succeeded"), 0, "broken", "brief")
	e.WantResult(e.Exec("history", "-A", "--since", "yesterday"), 2, `since: "yesterday" is no time`)
	e.WantResult(e.Exec("history", "-A", "--server", "http://"+e.AwaitLog(leader, "listening").Address), 6, "404 Not Found", "api.listen")
	e.Environment = e.Environment[1:]
	e.WantResult(e.Exec("history", "-A"), 6, "needs a token")

	next := api.follow("")
	go func() { answer <- api.get("runs/never?wait=10m") }()
	e.AwaitMetric(follower, openRequests, 2)
	e.Must(follower.Terminate())
	for got := next(); got != ""; got = next() { // the stream must end
		t.Log("before its end, the stream gave", got)
	}
	if got := <-answer; !strings.HasPrefix(got, "503 ") {
		t.Errorf("at the shutdown, the wait gave %s", got)
	}
	e.WantResult(e.Exec("history", "-A"), 6, "cannot reach the API")
}

func TestServeReadsWhatADaemonWritesAndReloadsItsTokens(t *testing.T) {
	e := harness.New(t)
	database := filepath.Join(e.TempDir(), "history.db")
	e.Sinks = []string{"{name: history, history: {sqlite: " + database + "}}", `{name: other, webhook: {url: "${HOOK_URL}"}}`}
	e.WantResult(e.Exec("serve", "--config", e.WriteConfig()), 2, "there is nothing to serve")
	e.ExtraConfig = "api: {" + adminAccess + "}"
	path := e.WriteConfig()
	server := startCommand(e, "serve", "--config", path)
	api := apiOf(e, server, adminToken)
	api.want("runs", "^503 ")
	e.AwaitLog(server, "the history cannot be read")
	if _, err := os.Stat(database); err == nil {
		t.Error("serve has created the database")
	}

	e.Sinks, e.ExtraConfig = e.Sinks[:1], ""
	d := e.Start()
	e.Until("the database", func() error { return await.That(strings.HasPrefix(api.get("runs"), "200 "), "there is none") })
	next := api.follow("type=job.failed")
	job := e.CreateForeign("broken", jobs.FailedNow())
	harness.WantEqual(e, "the event", next(), e.Namespace+"/broken")
	e.Must(d.Terminate())

	e.ExtraConfig = "api: {" + strings.Replace(adminAccess, adminToken, "rotated", 1) + "}"
	e.Must(os.Rename(e.WriteConfig(), path))
	harness.WantEqual(e, "what a revoked token's stream gives", next(), "")
	api.want("runs", "^401 ")
	apiOf(e, server, "rotated").want(verdictRoute(job), `^200 .*"outcome":"failed"`)
	if log := server.Stderr.String(); strings.Contains(log, "need a restart") || strings.Contains(log, adminToken) {
		t.Errorf("the log is %s", log)
	}
	e.Must(server.Terminate())
}

// Each new file gets the statuses of all series, and only the runs that end from then on.
func TestTheDaemonAndServeFollowAFileThatIsDeletedOrReplaced(t *testing.T) {
	e := harness.New(t)
	database := filepath.Join(e.TempDir(), "history.db")
	e.Sinks, e.ExtraConfig = []string{"{name: history, history: {sqlite: " + database + "}}"}, "api: {"+adminAccess+"}"
	d, server := e.Start(), startCommand(e, "serve", "--config", e.WriteConfig())
	own, served := apiOf(e, d, adminToken), apiOf(e, server, adminToken)
	var alerts []string
	fail := func(name, all string) {
		t.Helper()
		e.CreateForeign(name, jobs.FailedNow())
		alerts = append(alerts, name+" failing")
		for _, api := range []apiClient{served, own} {
			awaitList(api, "events?type=job.failed", func(failed event.Event) string { return failed.Data.Job.Name }, strings.Fields(all)...)
			awaitList(api, "alerts", alertLine, alerts...)
		}
	}
	fail("a", "a")
	e.Must(os.Remove(database))
	fail("b", "b")
	e.AwaitLog(d, "the history's file has been deleted, moved or replaced")
	e.Must(os.Remove(database + "-wal"))
	fail("c", "b c")

	next := served.follow("type=job.lost")
	e.Must(os.Rename(database, database+".old"))
	fail("d", "d")
	harness.WantEqual(e, "what a stream of the old file gives", next(), "")
	e.Must(os.Rename(database+".old", database))
	fail("e", "b c e")
	checked, err := historydb.Query[string](e.Context(), historydb.DB{SQLite: database}, "PRAGMA integrity_check")
	e.Must(err)
	harness.WantEqual(e, "the check of the file", strings.Join(checked, " "), "ok")
}

func TestWaitsAndStreamsOutlastAnOutageOfPostgres(t *testing.T) {
	e := harness.New(t)
	database, _ := withPostgres(e)
	e.ExtraConfig = "api: {" + adminAccess + "}"
	d := e.Start()
	api, job := apiOf(e, d, adminToken), e.CreateForeign("slow", jobs.StartedNow())
	e.Until("the run", func() error { return await.That(strings.Contains(api.get("runs"), "slow"), "it is not listed") })
	next, answer := api.follow("type=job.failed"), make(chan string, 1)
	go func() { answer <- api.get(verdictRoute(job)) }()
	e.AwaitMetric(d, openRequests, 2)
	api.want("runs/"+string(job.UID)+"?wait=200ms", `^200 .*"outcome":"unfinished"`)

	database.Stop()
	e.SetStatus(job, jobs.FailedNow())
	e.Expect(d, harness.EventsByJob{"slow": "started failed"})
	for _, route := range []string{"runs", "series", "events", verdictRoute(job)} {
		api.want(route, `^503 \{[^}]*"detail":"the history's database cannot be read now; the server's log says why"\}`)
	}
	e.Must(database.Start(e.Context()))
	harness.WantEqual(e, "the event", next(), e.Namespace+"/slow")
	if got := <-answer; !regexp.MustCompile(`^200 .*"outcome":"failed"`).MatchString(got) {
		t.Errorf("the wait gave %s", got)
	}
	if strings.Contains(d.Stderr.String(), database.Password) {
		t.Errorf("the log has the password: %s", d.Stderr.String())
	}
}

func TestTheClustersTokensOpenWhereTheyMayListJobs(t *testing.T) {
	e := harness.New(t)
	other := e.NewNamespace("other")
	e.WatchNamespaces(e.Namespace, other)
	e.Sinks = []string{"{name: history, history: {sqlite: " + filepath.Join(e.TempDir(), "history.db") + "}}"}
	e.ExtraConfig = "api: {kubernetes: true, " + adminAccess + "}"
	d := e.Start()
	newCaller := func(namespaces ...string) (*cluster.Account, apiClient) {
		account, err := e.Cluster.NewAccount(e.Context())
		e.Must(err)
		for _, namespace := range namespaces {
			e.Must(account.Grant(e.Context(), cluster.WatchRole, namespace))
		}
		return account, apiOf(e, d, account.Config.BearerToken)
	}
	account, team := newCaller(e.Namespace)
	_, everywhere := newCaller("")
	_, nowhere := newCaller()

	team.want("runs", "^503 .*the cluster cannot be asked")
	if got := e.AwaitLog(d, "the API cannot answer").Err; !strings.Contains(got, "system:auth-delegator") {
		t.Errorf("the log says %s", got)
	}
	e.Must(e.Account.Grant(e.Context(), cluster.ReviewRole, ""))
	e.Until("the right to review", func() error { return await.That(strings.HasPrefix(team.get("runs"), "200 "), "it is not there") })

	next := team.follow("type=job.failed") // before the history knows its namespace
	theirs := e.Create(jobs.Foreign(other, "theirs"), jobs.FailedNow())
	apiOf(e, d, adminToken).want(verdictRoute(theirs), "^200 ")
	ours := e.CreateForeign("ours", jobs.FailedNow())
	awaitList(apiOf(e, d, adminToken), "alerts", alertLine, "ours failing", "theirs failing")
	harness.WantEqual(e, "the first event", next(), e.Namespace+"/ours")

	tokenFor := func(audience string) apiClient {
		accounts := e.Cluster.CoreV1().ServiceAccounts(account.Namespace)
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}}}
		request, err := accounts.CreateToken(e.Context(), "jobherald", request, metav1.CreateOptions{})
		e.Must(err)
		return apiOf(e, d, request.Status.Token)
	}
	// The same cluster, under another name, stands for another cluster that shares the database.
	text, err := os.ReadFile(e.WriteConfig())
	e.Must(err)
	elsewhere := startCommand(e, "serve", "--kubeconfig", e.Kubeconfig, "--config", e.WriteFile(strings.Replace(string(text), "cluster: test", "cluster: elsewhere", 1)))
	for name, c := range map[string]struct {
		api     apiClient
		visible string
	}{
		"team": {team, "ours"}, "own audience": {tokenFor("jobherald"), "ours"}, "everywhere": {everywhere, "ours theirs"}, "nowhere": {nowhere, ""},
		"another cluster": {apiOf(e, elsewhere, everywhere.token), ""}, "admin there": {apiOf(e, elsewhere, adminToken), "ours theirs"},
	} {
		for _, job := range []*batchv1.Job{ours, theirs} {
			for _, route := range []string{
				"runs", "series", "alerts", "events", "runs?cluster=test&namespace=" + job.Namespace,
				"runs/" + string(job.UID), "runs/" + string(job.UID) + "?wait=10ms", "series/" + job.Namespace + "/" + job.Name,
			} {
				got := c.api.get(route)
				isAnswer := strings.HasPrefix(got, "200 ") || strings.HasPrefix(got, "404 ")
				if !isAnswer || strings.Contains(got, `"`+job.Name+`"`) != strings.Contains(c.visible, job.Name) {
					t.Errorf("%s gets from %s: %s", name, route, got)
				}
			}
		}
	}
	tokenFor("vault").want("runs", "^401 ")
	apiOf(e, d, "wrong").want("runs", "^401 ")
	e.Must(e.Cluster.CoreV1().ServiceAccounts(account.Namespace).Delete(e.Context(), "jobherald", metav1.DeleteOptions{}))
	harness.WantEqual(e, "what a deleted account's stream gives", next(), "")
}
