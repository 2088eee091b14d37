package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/historydb"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/postgres"
	"github.com/jobherald/jobherald/test/standin/slackapi"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	writerToken  = "the-token-of-who-is-on-call"
	writerAccess = `listen: "127.0.0.1:0", tokens: [{name: on-call, token: ` + writerToken + `, namespaces: ["*"], write: true}]`
)

// post takes a whole path, and gives the status, a space and the body.
func (c apiClient) post(path, body string) string {
	c.Helper()
	request, err := http.NewRequestWithContext(c.Context(), http.MethodPost, c.server+path, strings.NewReader(body))
	c.Must(err)
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := http.DefaultClient.Do(request)
	c.Must(err)
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(answer))
}

func (c apiClient) wantPost(path, body, pattern string) {
	c.Helper()
	if got := c.post(path, body); !regexp.MustCompile(pattern).MatchString(got) {
		c.Errorf("%s gives %.600s, want %s", path, got, pattern)
	}
}

// awaitAlert returns the path under which the API acts on the alert of a series.
func (c apiClient) awaitAlert(filter string) string {
	c.Helper()
	var list struct{ Items []event.Alert }
	c.Until("the alert", func() error {
		got := c.get("alerts?" + filter)
		return await.That(json.Unmarshal([]byte(strings.TrimPrefix(got, "200 ")), &list) == nil && len(list.Items) == 1, "the API gives %s", got)
	})
	return "/api/v1/alerts/" + list.Items[0].ID
}

func withHistory(e *harness.Env) {
	e.Sinks = append(e.Sinks, historydb.DB{SQLite: filepath.Join(e.TempDir(), "history.db")}.Sink("history"))
}

func failNow(e *harness.Env, name string, options ...jobs.Option) {
	e.Create(jobs.Foreign(e.Namespace, name, options...), jobs.StartedNow(), jobs.FailedNow())
}

func serveAPI(e *harness.Env, access string, flags ...string) string {
	e.ExtraConfig = "instance: {namespace: " + e.Account.Namespace + "}\napi: {" + access + "}"
	return apiOf(e, startCommand(e, append([]string{"serve", "--config", e.WriteConfig()}, flags...)...), "").server
}

func withPostgres(e *harness.Env) (*postgres.Server, string) {
	database, err := postgres.New(e.Context(), "fsync=off")
	e.Must(err)
	e.Cleanup(func() { e.Must(database.Close()) })
	url, err := database.NewDatabase(e.Context())
	e.Must(err)
	e.Sinks = append(e.Sinks, historydb.DB{Postgres: url}.Sink("history"))
	return database, url
}

func TestEachActionAgainstEachKindOfCaller(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { tryEachCaller(t, withHistory) })
	t.Run("PostgreSQL", func(t *testing.T) { tryEachCaller(t, func(e *harness.Env) { withPostgres(e) }) })
}

func tryEachCaller(t *testing.T, addHistory func(*harness.Env)) {
	e := harness.New(t)
	other := e.NewNamespace("other")
	tokenOf := func(rights ...[2]string) string {
		account, err := e.Cluster.NewAccount(e.Context())
		e.Must(err)
		for _, right := range rights {
			e.Allow(account, right[0], right[1])
		}
		return account.Config.BearerToken
	}
	lists, patches := [2]string{"list jobs", e.Namespace}, [2]string{"patch jobs", e.Namespace}
	callers := []struct{ name, token, status string }{
		{"no token", "", "401"},
		{"a wrong token", "wrong", "401"},
		{"a token that reads", "reads-0123456789abcdef", "403"},
		{"a token that writes elsewhere", "elsewhere-0123456789abcdef", "404"},
		{"an account without rights", tokenOf(), "404"},
		{"an account that patches elsewhere", tokenOf(lists, [2]string{"patch jobs", other}), "403"},
		{"an account that may update and delete", tokenOf(lists, [2]string{"update jobs", ""}, [2]string{"delete jobs", ""}), "403"},
		{"a token that writes", writerToken, "200"},
		{"a token that writes by a pattern", "pattern-0123456789abcdef", "200"},
		{"an account that patches", tokenOf(lists, patches), "200"},
		{"an account that only patches", tokenOf(patches), "200"},
	}
	e.Must(e.Account.Grant(e.Context(), cluster.ReviewRole, ""))
	addHistory(e)
	e.ExtraConfig = "api: {kubernetes: true, " + strings.TrimSuffix(writerAccess, "]") + `,
  {name: reads, token: reads-0123456789abcdef, namespaces: ["*"]}, {name: pattern, token: pattern-0123456789abcdef, namespaces: ["jobs-*"], write: true},
  {name: elsewhere, token: elsewhere-0123456789abcdef, namespaces: [` + other + `], write: true}]}`
	e.Start()
	onCall := apiOf(e, e.Start(), writerToken) // the replica that does not lead
	anonymous := serveAPI(e, `listen: "127.0.0.1:0", anonymous: true`, "--kubeconfig", e.Kubeconfig)

	bodies := map[string][2]string{"/api/v1": {`{"comment": "why"}`, `{"comment": "why", "for": "2h"}`}, "": {"comment=why", "comment=why&for=2h"}}
	try := func(caller apiClient, name, status, series string) {
		for prefix, body := range bodies {
			if status == "200" {
				series += "x"
				failNow(e, series)
			}
			path := prefix + strings.TrimPrefix(onCall.awaitAlert("name="+series), "/api/v1")
			for _, verb := range []string{"ack", "silence", "resolve"} {
				got := caller.post(path+"/"+verb, map[bool]string{false: body[0], true: body[1]}[verb == "silence"])
				isPending := status == "200" && strings.HasPrefix(got, "202") // a busy machine may take its time
				if !strings.HasPrefix(got, status) && !isPending {
					t.Errorf("%s gets from %s/%s: %.300s, want %s", name, path, verb, got, status)
				}
			}
		}
	}
	failNow(e, "untouched")
	try(apiClient{e, anonymous, writerToken}, "an anonymous caller", "403", "untouched")
	for i, c := range callers {
		try(apiClient{e, onCall.server, c.token}, c.name, c.status, map[bool]string{false: "untouched", true: fmt.Sprint("job-", i)}[c.status == "200"])
	}
	onCall.awaitAlert("")
	onCall.want("alerts", `"name":"untouched"},"state":"failing","summary":"[^"]*","since":"[^"]*"}`)
	silences := e.ExecAsAdmin("silence", "list")
	e.WantResult(silences, 0, "on-call", "pattern", "system:serviceaccount:", "(Job)")
	harness.WantEqual(e, "the silences", strings.Count(silences.Stdout, "why"), 8)
}

func TestAnActionReachesOnlyItsOwnAlertAndSaysWhatCameOfIt(t *testing.T) {
	e := harness.New(t)
	pager := addPagerDuty(e, "pager")
	withHistory(e)
	e.ExtraConfig = "api: {" + writerAccess + "}"
	leader := e.Start()
	api := apiOf(e, leader, writerToken)
	failNow(e, "certs")
	failNow(e, "renew", jobs.Annotated("jobherald/series", "certs"))
	job, named := api.awaitAlert("kind=Job"), api.awaitAlert("kind=Named")

	api.wantPost(job+"/silence", `{"for": "1h"}`, `^20[02] `)
	api.wantPost(job+"/silence", `{"for": "2h"}`, `^20[02] `)
	harness.WantEqual(e, "the silences after a request that was sent again", strings.Count(e.ExecAsAdmin("silence", "list").Stdout, "on-call"), 1)
	api.wantPost(job+"/ack", `{"comment": "first\n\u001b[2J"}`, `^20[02] `)
	e.Until("the acknowledgement", func() error { return await.That(len(pager.Acknowledged()) == 1, "it has not come") })
	api.awaitText("alerts?kind=Job", `"acknowledged"`)
	api.wantPost(job+"/ack", `{"comment": "second"}`, `^200 .*"acknowledged":{"by":"on-call",[^}]*"comment":"first"},"silenced":{"by":"on-call"`)
	api.want("alerts?kind=Named", `"since":"[^"]*"}]`)

	api.wantPost(named+"/resolve", "", `^20[02] `)
	awaitIncidents(e, pager, "Job/certs")
	api.awaitText("series?kind=Named", `"resolved":{"by":"on-call"`)
	failNow(e, "renew-again", jobs.Annotated("jobherald/series", "certs"))
	api.awaitText("alerts?kind=Named", "renew-again")
	api.wantPost(named+"/resolve", "", `^404 .*has already ended`)
	named = api.awaitAlert("kind=Named")

	withCluster, without := apiClient{e, serveAPI(e, writerAccess, "--kubeconfig", e.Kubeconfig), writerToken}, apiClient{e, serveAPI(e, writerAccess), writerToken}
	without.wantPost(named+"/resolve", "", `^409 .*jobherald alert resolve `+e.Namespace+`/certs --kind Named -n `+e.Account.Namespace)
	powerless, err := e.Cluster.NewAccount(e.Context())
	e.Must(err)
	apiClient{e, serveAPI(e, writerAccess, "--kubeconfig", powerless.Kubeconfig), writerToken}.wantPost(named+"/ack", "", `^409 .*jobherald alert ack `)
	e.Must(leader.Terminate())
	withCluster.wantPost(named+"/resolve", "", `^202 `)
	awaitIncidents(e, pager, "Job/certs", "Named/certs")
	e.Start()
	awaitIncidents(e, pager, "Job/certs")
}

func (c apiClient) awaitText(route, text string) {
	c.Helper()
	c.Until(route, func() error {
		got := c.get(route)
		return await.That(strings.Contains(got, text), "it gives %s, without %s", got, text)
	})
}

func TestNoNamespaceFillsTheConfigMapThroughTheAPIAndWriteCanBeTakenAway(t *testing.T) {
	e := harness.New(t)
	data := map[string]string{}
	for i := range 250 {
		data[fmt.Sprint("s", i)] = fmt.Sprintf(`{"namespace": %q, "series": "none", "endsAt": %q}`, e.Namespace, time.Now().Add(time.Hour).Format(time.RFC3339))
		data[fmt.Sprint("_action.", i)] = fmt.Sprintf(`{"action": "ack", "namespace": %q, "series": "none", "revision": 1}`, e.Namespace)
	}
	configMaps := e.Cluster.CoreV1().ConfigMaps(e.Account.Namespace)
	_, err := configMaps.Create(e.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "jobherald-silences"}, Data: data}, metav1.CreateOptions{})
	e.Must(err)
	other := e.NewNamespace("other")
	e.WatchNamespaces(e.Namespace, other)
	withHistory(e)
	e.ExtraConfig = "api: {" + writerAccess + "}"
	path := e.WriteConfig()
	api := apiOf(e, e.LaunchWithConfig(path), writerToken)
	e.Until("the saved alerts", func() error { return await.That(e.ExecAsAdmin("alert", "list").Code == 0, "there are none") })
	failNow(e, "greedy")
	e.Create(jobs.Foreign(other, "modest"), jobs.StartedNow(), jobs.FailedNow())
	greedy, modest := api.awaitAlert("name=greedy"), api.awaitAlert("name=modest")

	api.wantPost(greedy+"/silence", `{"for": "1h"}`, `^409 .*has used its share`)
	api.wantPost(modest+"/silence", `{"for": "1h"}`, `^20[02] `)
	api.wantPost(greedy+"/ack", "", `^20[02] `)
	left, err := configMaps.Get(e.Context(), "jobherald-silences", metav1.GetOptions{})
	e.Must(err)
	harness.WantEqual(e, "the entries, once the spent actions are dropped", len(left.Data), 252)

	config, err := os.ReadFile(path)
	e.Must(err)
	e.Must(os.WriteFile(path, []byte(strings.Replace(string(config), "write: true", "write: false", 1)+"\nmistake: true"), 0o600))
	e.Until("the refused file to take write away", func() error { return await.That(strings.HasPrefix(api.post(greedy+"/ack", ""), "403"), "it has not") })
}

func TestTheHistorySaysWhichChannelWasToldWhat(t *testing.T) {
	e := harness.New(t)
	slack := e.AddSlack(`teams: [{namespaces: ["*"], channel: "#refuses"}]`)
	slack.AddChannel("#refuses", false)
	addPagerDuty(e, "pager")
	withHistory(e)
	e.ExtraConfig = "api: {" + writerAccess + "}"
	api := apiOf(e, e.Start(), writerToken)
	first := e.Create(jobs.Real(e.Namespace, "first", "1", jobs.Annotated("jobherald/series", "load")))
	api.awaitText("runs/"+string(first.UID), `"to":"`+slackapi.Channel)
	second := e.Create(jobs.Real(e.Namespace, "second", "2", jobs.Annotated("jobherald/series", "load")))
	api.awaitText("runs/"+string(second.UID), `whatever its cause (repeatAfter)","lastSent":{"uid":"`+string(first.UID))
	e.Environment = []string{"JOBHERALD_TOKEN=" + api.token, "JOBHERALD_SERVER=" + api.server}
	if got := e.Exec("history", "-A", "--cause", "Error, exit code 2").Stdout; !strings.Contains(got, "second") || strings.Contains(got, "first") {
		t.Errorf("the runs of one cause are\n%s", got)
	}
}
