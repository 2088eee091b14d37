package deploy

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/repo"
)

// The chart and `check --values` each judge the values, so these tests give both the same ones.

// newCheck returns what runs `check --values --no-secrets`, and gives its standard error.
func newCheck(t *testing.T) func(values string) (said string, code int) {
	t.Helper()
	binary, err := daemon.Install(t.Context(), t.TempDir(), "./cmd/jobherald")
	must(t, err)
	return func(values string) (string, int) {
		// What the shell has set does not reach the Pods.
		process, err := child.Start([]string{"URL=https://example.com"}, binary, "check", "--no-secrets", "--values", writeFile(t, t.TempDir(), "values.yaml", values))
		must(t, err)
		code := process.Wait()
		return process.Stderr.String(), code
	}
}

func withWebhook(settings, more string) string {
	return fmt.Sprintf("{config: {sinks: [{name: a, webhook: {%s}}]}, %s}", settings, more)
}

func TestOnlyWhatThePodsCannotHaveIsRefused(t *testing.T) {
	t.Parallel()
	const (
		inSecret, elsewhere, variable = "urlFile: /etc/jobherald/secrets/hook/url", "urlFile: /vault/secrets/url", `url: "${URL}"`
		plain                         = `url: "https://example.com", `
		injected                      = `podAnnotations: {vault.hashicorp.com/agent-inject: "true"}`
		addSecret, unmounted, unset   = "add hook to secretFiles", "no volume is mounted", "URL is not set in the Pods"
	)
	mountAt := func(path string) string { return "extraVolumeMounts: [{name: a, mountPath: " + path + "}]" }
	check := newCheck(t)
	for _, c := range [][2]string{
		{withWebhook(inSecret, ""), addSecret},
		{withWebhook(inSecret, "secretFiles: [hoo, hooks], envFrom: [{secretRef: {name: hook}}]"), addSecret},
		{withWebhook(inSecret, injected), addSecret},
		{withWebhook(inSecret, "secretFiles: [hook]"), ""},
		{withWebhook(inSecret, mountAt("/etc/jobherald/secrets/")), ""},
		{withWebhook(inSecret, "podAnnotations: {vault.hashicorp.com/secret-volume-path: /etc/jobherald/secrets/hook}"), ""},
		{withWebhook(`urlFile: " /etc/jobherald//secrets/hook/url"`, "secretFiles: [hook]"), ""},
		{withWebhook("urlFile: /etc/jobherald/secrets/hook", "secretFiles: [hook]"), unmounted},
		{withWebhook("urlFile: /etc/jobherald/config/url", ""), unmounted},
		{withWebhook("urlFile: planted", ""), unmounted},
		{withWebhook(elsewhere, mountAt("/vault/secret")), unmounted},
		{withWebhook(elsewhere, mountAt("/vault/secrets/url")), ""},
		{withWebhook(elsewhere, injected), ""},
		{withWebhook(elsewhere, "podLabels: {inject: secrets}"), ""},
		{withWebhook(`urlFile: "${DIR}/url"`, "env: [{name: DIR, value: /a}], "+mountAt("/a")), ""},
		{withWebhook(`urlFile: "${DIR}/url"`, "env: [{name: DIR, value: /b}], "+mountAt("/a")), unmounted},
		{withWebhook(plain+"headersFile: {A: /var/run/secrets/kubernetes.io/serviceaccount/token}", ""), ""},
		{withWebhook(plain+"headersFile: {A: /a}", ""), unmounted},
		{withWebhook(plain+"headers: {ProfileFile: /a}", ""), ""},
		{withWebhook(plain+"tls: {caFile: /etc/ssl/certs/ca-certificates.crt}", ""), ""},
		{"{replicaCount: 1, config: {heartbeat: {urlFile: /var/lib/jobherald/url}, " + inSQLite + "}}", ""},

		{withWebhook(variable, ""), unset},
		{withWebhook(variable, "secretFiles: [hook], env: [{name: URLS, value: a}]"), unset},
		{withWebhook(`url: "${URL}/${ID}"`, "envFrom: [{prefix: I, secretRef: {name: a}}]"), unset},
		{`config: {cluster: "${URL}"}`, unset},
		{withWebhook(variable, "env: [{name: URL, valueFrom: {secretKeyRef: {name: a, key: b}}}]"), ""},
		{withWebhook(variable, "envFrom: [{secretRef: {name: a}}]"), ""},
		{withWebhook(variable, injected), ""},
		{withWebhook(variable, "serviceAccount: {annotations: {example.com/role: a}}"), ""},
		{withWebhook(`url: "https://${KUBERNETES_SERVICE_HOST}/${HOSTNAME}/$${URL}"`, ""), ""},
		{`config: {x-unused: {url: "${URL}", urlFile: /a}}`, ""},
	} {
		values, want := c[0], c[1]
		_, err := template(t, values)
		said, code := check(values)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: Helm says %v, want %q", values, err, want)
		}
		if (code == 0) != (want == "") || !strings.Contains(said, want) {
			t.Errorf("%s: check exits with %d and says %s, want %q", values, code, said, want)
		}
		if strings.Contains(fmt.Sprint(err, said), "planted") {
			t.Errorf("%s: what may be a secret under the wrong key is shown: %v %s", values, err, said)
		}
	}
}

// The schema is written from the config types, so a new key or kind of sink is covered too.
func TestEveryKeyThatNamesAFileIsLookedAt(t *testing.T) {
	t.Parallel()
	type definition struct {
		Ref        string `json:"$ref"`
		Properties map[string]definition
	}
	var schema struct{ Definitions map[string]definition }
	must(t, json.Unmarshal([]byte(readFile(t, chart, "values.schema.json")), &schema))
	var sinks []string
	want := []string{"heartbeat.urlFile", "tokenFile"}
	for kind := range schema.Definitions["config.Sink"].Properties {
		var settings []string
		for key, value := range schema.Definitions[kind+".settings"].Properties {
			switch {
			case key == "tls":
				settings = append(settings, "tls: {caFile: /a, certFile: /a, keyFile: /a}")
				want = append(want, kind+".tls.caFile", kind+".tls.certFile", kind+".tls.keyFile")
			case key == "from", key == "to": // the schema requires these
				settings = append(settings, key+": a@example.com")
			case strings.HasSuffix(key, "File"):
				settings = append(settings, key+": "+map[bool]string{true: "{A: /a}", false: "/a"}[strings.Contains(value.Ref, "mapOf")])
				want = append(want, kind+"."+key)
			}
		}
		if len(settings) > 0 {
			sinks = append(sinks, fmt.Sprintf("{name: %s, %[1]s: {%s}}", kind, strings.Join(settings, ", ")))
		}
	}
	values := "config: {heartbeat: {urlFile: /a}, api: {tokens: [{name: a, namespaces: a, tokenFile: /a}]}, sinks: [" + strings.Join(sinks, ", ") + "]}"
	_, err := template(t, values)
	said, _ := newCheck(t)(values)
	for who, text := range map[string]string{"Helm": fmt.Sprint(err), "check": said} {
		if got := strings.Count(text, "no volume is mounted"); got != len(want) || got < 30 {
			t.Errorf("%s refuses %d files, want %d:\n%s", who, got, len(want), text)
		}
		for _, key := range want {
			if !strings.Contains(text, key) {
				t.Errorf("%s does not name %s", who, key)
			}
		}
	}
}

func TestTheValuesInTheManualInstall(t *testing.T) {
	t.Parallel()
	block := regexp.MustCompile("(?ms)^( *)```yaml\n(.*?)^ *```$")
	configKey := regexp.MustCompile(`(?m)^ *config:`)
	check := newCheck(t)
	for _, page := range []string{
		"tasks/install.md", "tasks/alert-someone.md", "tasks/keep-a-history.md", "tasks/monitor.md", "tasks/scale.md", "tasks/watch-other-batch-work.md", "reference/chart.md",
	} {
		blocks := block.FindAllStringSubmatch(readFile(t, repo.Path("docs", page)), -1)
		blocks = slices.DeleteFunc(blocks, func(b []string) bool { return !configKey.MatchString(b[2]) })
		if len(blocks) == 0 {
			t.Errorf("%s shows no values", page)
		}
		for _, b := range blocks {
			_, err := template(t, b[2])
			if said, code := check(b[2]); err != nil || code != 0 || strings.Contains(said, "a credential") {
				t.Errorf("%s: Helm says %v, and check %s", page, err, said)
			}
		}
	}
}

func TestALiteralCredentialIsRemarkedOnAndNotShown(t *testing.T) {
	t.Parallel()
	const key = "planted0123456789abcdef0123456789abcdef0"
	lines := []string{
		"envFrom: [{secretRef: {name: a}}]", "secretFiles: [a]", "config:",
		`  heartbeat: {url: "https://example.com/0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f"}`,
		`  api: {tokens: [{name: a, namespaces: a, token: KEY}, {name: b, namespaces: a, token: "${A}"}]}`,
		"  sinks:",
	}
	wantNotes, wantLines := []string{"config.api.tokens[0].token", "config.heartbeat.url"}, []string{"4", "5"}
	// Each sink comes with the key that holds a credential, if one does.
	for i, c := range [][2]string{
		{`slack: {token: xoxb-KEY, channel: "#a"}`, "slack.token"},
		{`slack: {token: "xoxb-${A}", channel: "#a"}`},
		{`slack: {tokenFile: /etc/jobherald/secrets/a/token, channel: "#a"}`},
		{`msteams: {webhookURL: "https://example.com/planted"}`, "msteams.webhookURL"},
		{`pagerduty: {routingKey: KEY}`, "pagerduty.routingKey"},
		{`email: {server: "example.com:587", from: a@example.com, to: a@example.com, user: a, password: "planted$${a}"}`, "email.password"},
		{`webhook: {url: "https://example.com/events?team=a", headers: {X-Team: billing, Authorization: "Bearer ${A}"}}`},
		{`webhook: {url: "https://example.com", headers: {X-Api-Key: planted}}`, "webhook.headers.X-Api-Key"},
		{`webhook: {url: "https://example.com", secret: ["${A}", whsec_KEY]}`, "webhook.secret"},
		{`webhook: {url: "https://example.com/api/webhooks/1/KEY"}`, "webhook.url"},
		{`webhook: {url: "https://example.com/?token=planted"}`, "webhook.url"},
		{`webhook: {url: "https://a:${A}@example.com/?token=${A}"}`},
		{`webhook: {url: "https://a1b2c3d4e5f6a7b8c9d0e1f2a3b4.elb.example.com:8443/kubernetes-job-notifications"}`},
		{`alertmanager: {urls: ["http://a:9093", "http://a:planted@b:9093"], labels: {key: a}}`, "alertmanager.urls"},
		{`nats: {url: "nats://planted@nats:4222"}`, "nats.url"},
		{`nats: {url: "nats://nats:4222"}`},
		{`history: {postgres: "postgres://jobs@db/jobs?sslmode=require"}`},
	} {
		lines = append(lines, fmt.Sprintf("  - {name: s%d, %s}", i, c[0]))
		if c[1] != "" {
			wantNotes, wantLines = append(wantNotes, fmt.Sprintf("config.sinks[%d].%s", i, c[1])), append(wantLines, fmt.Sprint(len(lines)))
		}
	}
	values := strings.ReplaceAll(strings.Join(lines, "\n"), "KEY", key)
	found := func(pattern, text string) (all []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			all = append(all, match[1])
		}
		return all
	}

	notes, err := run(t, binaries.Helm, values, "install", "jobherald", chart, "--values", "-", "--kubeconfig", startCluster(t).AdminKubeconfig())
	must(t, err)
	if diff := cmp.Diff(wantNotes, found(`(?m)^  (config\.\S+)$`, notes)); diff != "" {
		t.Errorf("the notes, -want +got:\n%s", diff)
	}
	said, code := newCheck(t)(values)
	if diff := cmp.Diff(wantLines, found(`values.yaml:(\d+): .*a credential`, said)); diff != "" || code != 0 {
		t.Errorf("check exits with %d, -want +got:\n%s%s", code, diff, said)
	}
	if strings.Contains(notes+said, "planted") {
		t.Errorf("a credential is shown:\n%s%s", notes, said)
	}
}
