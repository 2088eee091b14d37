package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/animation"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
)

const (
	writerToken  = "the-token-of-who-is-on-call"
	writerAccess = `tokens: [{name: on-call, token: ` + writerToken + `, namespaces: ["*"], write: true}, {name: admin, token: ` + adminToken + `, namespaces: ["*"]}]`
)

// install is two replicas on a real cluster. Its tab shows the one that does not lead.
type install struct {
	*harness.Env
	pager *pagerdutyapi.Server
	tab   *tab
}

func newInstall(t *testing.T, kind database, failing ...string) install {
	e, pager := harness.NewOn(t, harness.SharedCluster(t)), pagerdutyapi.Start()
	t.Cleanup(pager.Close)
	e.Sinks, e.ExtraConfig = []string{pager.Sink("pager"), kind.empty(t).Sink("history")}, `api: {listen: "127.0.0.1:0", kubernetes: true, `+writerAccess+"}"
	e.Must(e.Account.Grant(e.Context(), cluster.ReviewRole, ""))
	e.Start()
	follower := e.Start()
	for _, name := range failing {
		job := e.Create(jobs.Real(e.Namespace, name, "3", jobs.Annotated("jobherald/series", name)))
		e.AwaitPod(job, "Failed")
	}
	return install{e, pager, (&server{T: t, url: "http://" + e.AwaitLog(follower, "serving the API").Address}).newTab()}
}

func (i install) awaitPager(series, want string) {
	i.Helper()
	i.Until("the pager", func() error {
		var got []string
		for _, request := range i.pager.Events() {
			if strings.HasSuffix(request.DedupKey, "/"+series) {
				got = append(got, request.Action)
			}
		}
		return await.That(strings.Join(got, " ") == want, "it has had %q for %s, want %q", got, series, want)
	})
}

func cardOf(series string) string { return fmt.Sprintf(`article:has(.name[href*="/%s?"])`, series) }

func TestSomeoneOnCallAcknowledgesSilencesAndResolves(t *testing.T) {
	onBoth(t, func(t *testing.T, kind database) {
		i := newInstall(t, kind, "backup", "export")
		b, backup, export := i.tab, cardOf("backup"), cardOf("export")
		b.open("/")
		b.signIn(adminToken)
		b.expect("h1", "2 of 2")
		b.click(backup + " summary")
		b.expect(backup, "needs a token with write", "jobherald alert ack "+i.Namespace+"/backup --kind Named -n "+i.Account.Namespace)
		b.expectExactly(".buttons")

		b.follow("#sign-out")
		b.signIn(writerToken)
		b.check("buttons")
		b.do(chromedp.SendKeys(chromedp.CSS(backup+" [name=comment]"), "<b>disk</b> is full"+kb.Enter)) // which must press nothing
		call(b, animation.SetPlaybackRate, animation.SetPlaybackRateParams{PlaybackRate: 0})            // the moment after the cards have changed places lasts
		b.click(backup + " .acknowledge")
		b.expect("#toast", "backup is acknowledged")
		b.expect(backup+" .taken", "Acknowledged by on-call", "<b>disk</b> is full")
		b.expectExactly(backup+" :is(button.acknowledge, summary)", "Silence", "Resolve")
		b.expectExactly(troubleNames, i.Namespace+"/export", i.Namespace+"/backup")
		if evaluate[bool](b, `(b => { const r = b.getBoundingClientRect(); return document.elementFromPoint(r.x + 5, r.y + 5) == b })(document.querySelector(%q))`, export+" .acknowledge") {
			t.Error("a second click would acknowledge the alert that has moved under the pointer")
		}
		call(b, animation.SetPlaybackRate, animation.SetPlaybackRateParams{PlaybackRate: 1})
		i.awaitPager("backup", "trigger acknowledge")

		// What is typed and opened outlasts an update of the page.
		b.do(chromedp.SendKeys(chromedp.CSS(export+" [name=comment]"), "upgrade"))
		b.click(export + " .silence summary")
		b.expect(export, "kubectl -n "+i.Namespace+" logs")
		i.Must(i.Cluster.CoreV1().Pods(i.Namespace).DeleteCollection(i.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "job-name=export"}))
		b.expect(export, "Its Pod is gone")
		b.expectNo(export+" .command", "logs")
		b.check("silence")
		b.click(export + ` .silence [value="4h"]`)
		b.expect(export+" .taken", "Silenced by on-call until", ": upgrade")
		b.expect("#toast", "export is silenced")
		b.expectExactly(export+" :is(button.acknowledge, summary)", "Acknowledge", "Resolve")
		i.WantResult(i.ExecAsAdmin("silence", "list"), 0, i.Namespace+"/export", "on-call", "upgrade")

		b.follow(backup + " p a") // where a message's link leads
		b.click("#alert .resolve summary")
		b.click("#alert .resolve button")
		b.expect("#toast", "backup is resolved")
		b.expectExactly("#alert")
		b.follow("#to-series")
		b.expect(".taken", "Resolved by on-call")
		i.awaitPager("backup", "trigger acknowledge resolve")
		i.awaitPager("export", "trigger")
	})
}

func TestAFormWorksWithoutTheScriptButNotFromAnotherSite(t *testing.T) {
	onBoth(t, func(t *testing.T, kind database) {
		i := newInstall(t, kind, "backup")
		b, page := i.tab, i.tab.base
		b.open("/")
		b.signIn(writerToken)
		b.expect("#troubles", "Acknowledge")
		resolve := evaluate[string](b, `document.querySelector(".buttons").action`)

		// Another port is the same site, so the browser sends the cookie along.
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `<!doctype html><form method="post" action="%s"><button>Go</button></form>`, resolve)
		}))
		t.Cleanup(other.Close)
		b.do(chromedp.Navigate(other.URL))
		b.follow("button")
		b.expect("body", "from another site")

		call(b, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
		b.do(chromedp.Navigate(page + "/?state=trouble"))
		b.follow(".acknowledge")
		b.expect("#empty", "backup is acknowledged")
		b.follow("#empty a")
		b.expectAddress("/?state=trouble")
		i.awaitPager("backup", "trigger acknowledge")
	})
}

func TestAUserOfTheClusterActsAndACommentOutlastsARefusal(t *testing.T) {
	onBoth(t, func(t *testing.T, kind database) {
		i := newInstall(t, kind, "backup")
		user, err := i.Cluster.NewAccount(i.Context())
		i.Must(err)
		i.Allow(user, "list jobs", i.Namespace)
		i.Allow(user, "patch jobs", i.Namespace)
		configMaps := i.Cluster.CoreV1().ConfigMaps(i.Account.Namespace)
		locked, err := configMaps.Create(i.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "jobherald-silences"}, Immutable: new(true)}, metav1.CreateOptions{})
		i.Must(err)

		b := i.tab
		b.open("/")
		b.signIn(user.Config.BearerToken)
		b.expect("#troubles", "Acknowledge")
		b.do(chromedp.SendKeys(chromedp.CSS("[name=comment]"), "mine"))
		b.click(".acknowledge")
		b.expect("#toast", "That has not worked", "try again")
		i.Must(configMaps.Delete(i.Context(), locked.Name, metav1.DeleteOptions{}))
		b.click(".acknowledge")
		b.expect(".taken", "Acknowledged by system:serviceaccount:")
		i.WantResult(i.ExecAsAdmin("alert", "list", "-o", "json"), 0, "mine")
		i.awaitPager("backup", "trigger acknowledge")
	})
}
