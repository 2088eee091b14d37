package browser_test

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const (
	adminToken  = "the-token-that-opens-all"
	adminAccess = `tokens: [{name: admin, token: ` + adminToken + `, namespaces: ["*"]}]`
)

func (b *tab) signIn(token string) {
	b.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), token))
	b.navigateBy(chromedp.KeyEvent(kb.Enter))
}

// proxy returns the address of one that has pick choose the server, and change the request.
func proxy(t *testing.T, pick func(*http.Request) *server) string {
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		target, _ := url.Parse(pick(r.Out).url)
		r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
	}})
	t.Cleanup(front.Close)
	return front.URL
}

func TestTheCookieHidesTheTokenAndHoldsOnEveryReplica(t *testing.T) {
	t.Parallel()
	replicas := []*server{serve(t, adminAccess, ""), serve(t, adminAccess, "")} // on copies of one database
	var current atomic.Int32
	b := replicas[0].newTab()
	b.base = proxy(t, func(*http.Request) *server { return replicas[current.Load()] })
	b.open("/")
	b.signIn(adminToken)
	for _, cookie := range call(b, network.GetCookies, network.GetCookiesParams{}).Cookies {
		if decoded, _ := base64.RawURLEncoding.DecodeString(cookie.Value); strings.Contains(cookie.Value+string(decoded), adminToken) {
			t.Errorf("the cookie %s shows the token", cookie.Name)
		}
	}
	current.Store(1)
	b.open("/timeline")
	b.expectExactly("h1", "Timeline")
}

func TestSigningOutWorksAfterThePageHasMovedUnderAPath(t *testing.T) {
	t.Parallel()
	s := serve(t, adminAccess, "")
	b := s.newTab()
	b.open("/")
	b.signIn(adminToken)

	b.do(chromedp.Navigate("about:blank"))
	s.process.Kill()
	config, err := os.ReadFile(s.config)
	must(t, err)
	b.base += "/ops/jobs"
	must(t, os.WriteFile(s.config, []byte(strings.Replace(string(config), s.url, b.base, 1)), 0o600))
	s.start()
	b.open("/")
	b.follow("#sign-out")
	b.open("/timeline")
	if got := b.text("h1"); got != "Sign in" {
		t.Errorf("after signing out, the page is %q", got)
	}
}

func TestSigningOutIsOfferedOnlyWhereItWorks(t *testing.T) {
	t.Parallel()
	s := serve(t, adminAccess, "")
	var sent atomic.Pointer[string]
	b := s.newTab()
	b.base = proxy(t, func(r *http.Request) *server {
		r.Header.Set("Authorization", "Bearer "+*sent.Load())
		return s
	})
	sent.Store(new("meant-for-another-program"))
	b.open("/")
	b.signIn(adminToken)
	b.expectExactly("#sign-out", "Sign out")

	sent.Store(new(adminToken))
	b.open("/")
	b.expect("header", "admin")
	if got := b.text("#sign-out"); got != "" {
		t.Errorf("behind a proxy that sends the token, the page offers %q", got)
	}
}

func TestALinkOutlastsAChangeOfTokens(t *testing.T) {
	onBoth(t, func(t *testing.T, kind database) {
		const shopToken, link = "the-token-of-the-shop", "/series/billing/invoices?period=30d"
		access := strings.Replace(adminAccess, "}]", "}, {name: shop, token: "+shopToken+", namespaces: [shop]}]", 1)
		b := serveFrom(t, kind.withSamples(t), access, "/jobs").newTab()
		b.open(link)
		b.signIn(shopToken)
		b.expect("main", "your token does not cover")
		b.follow("#sign-out")
		b.signIn(adminToken)
		b.expectAddress(link)
		b.expectExactly("h1", "invoices")
	})
}
