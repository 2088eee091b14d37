package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"
	"k8s.io/client-go/util/cert"

	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
)

const credentials = `-----BEGIN NATS USER JWT-----
%s
------END NATS USER JWT------
-----BEGIN USER NKEY SEED-----
%s
------END USER NKEY SEED------
`

func TestNoSecretReachesALogErrorMetricOrTheSavedState(t *testing.T) {
	e := harness.New(t)
	planted := "planted" + strings.ToLower(rand.Text()) + "xxx" // a multiple of 4 long, so also base64
	// This server refuses everything, and echoes the request as careless ones do.
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true)
		w.Header().Set("Location", r.URL.String())
		http.Error(w, string(dump), http.StatusBadRequest)
	}))
	e.Cleanup(echo.Close)
	const closed = "127.0.0.1:1"
	bus := e.NewBroker()
	bus.RequireToken("another")
	e.Must(bus.Start())
	user, err := nkeys.CreateUser()
	e.Must(err)
	seed, _ := user.Seed()
	certificate, key, err := cert.GenerateSelfSignedCertKey("client", nil, nil)
	e.Must(err)
	secrets, file := []string{planted, string(seed), strings.Split(string(key), "\n")[2]}, e.WriteFile(planted)
	e.Environment, e.Sinks = []string{"PLANTED=" + planted}, nil
	for i, block := range []string{
		`webhook: {url: "http://user:${PLANTED}@` + closed + `/${PLANTED}?key=${PLANTED}"}`,
		`webhook: {url: "` + echo.URL + `/${PLANTED}", secret: "whsec_${PLANTED}", headers: {Authorization: "Bearer ${PLANTED}"}}`,
		`slack: {webhookURL: "http://` + closed + `/services/${PLANTED}"}`,
		`slack: {webhookURL: "` + echo.URL + `/services/${PLANTED}"}`,
		`slack: {token: "xoxb-${PLANTED}", channel: "#a", apiURL: "` + echo.URL + `"}`,
		`slack: {tokenFile: "` + file + `", channel: "#a", apiURL: "http://` + closed + `"}`,
		`slack: {webhookURLFile: "` + e.WriteFile(echo.URL+"/"+planted) + `"}`,
		`webhook: {urlFile: "` + e.WriteFile(echo.URL+"/"+planted) + `", secretFile: "` + e.WriteFile("whsec_"+planted) + `", headersFile: {A: "` + file + `"}}`,
		`webhook: {url: "https://` + closed + `", tls: {certFile: "` + e.WriteFile(string(certificate)) + `", keyFile: "` + e.WriteFile(string(key)) + `"}}`,
		`nats: {url: "nats://user:${PLANTED}@` + closed + `"}`,
		`nats: {url: "` + bus.URL + `", token: "${PLANTED}"}`,
		`nats: {url: "` + bus.URL + `", tokenFile: "` + file + `"}`,
		`nats: {url: "` + bus.URL + `", user: me, password: "${PLANTED}"}`,
		`nats: {url: "` + bus.URL + `", user: me, passwordFile: "` + file + `"}`,
		`nats: {url: "` + bus.URL + `", nkeyFile: "` + e.WriteFile(string(seed)) + `"}`,
		`nats: {url: "` + bus.URL + `", credentialsFile: "` + e.WriteFile(fmt.Sprintf(credentials, planted, seed)) + `"}`,
	} {
		e.Sinks = append(e.Sinks, fmt.Sprintf("{name: sink%d, events: [job.failed], %s}", i, block))
	}
	d := e.Start()
	e.CreateForeign("any", jobs.FailedNow())
	e.AwaitSaved(func(r harness.Status) bool {
		for _, sink := range r.Sinks {
			if sink.LastError == "" && len(sink.DeadLetters) == 0 {
				return false
			}
		}
		return len(r.Sinks) == len(e.Sinks)
	})
	metrics, err := d.Get(e.Context(), "/metrics")
	e.Must(err)
	check := e.Exec("check", "--config", e.WriteConfig(), "--send")
	e.WantResult(check, 1, "16 of 16 sinks")
	for where, text := range map[string]string{
		"the log": d.Stderr.String(), "the metrics": metrics, "check": check.Stdout + check.Stderr, "the saved state": e.SavedText(),
	} {
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(text, secret) }) {
			e.Errorf("a secret is in %s:\n%s", where, text)
		}
	}
}
