package config_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"

	"github.com/jobherald/jobherald/config"
)

// chat is the settings of a made-up kind of sink.
type chat struct {
	Token     config.Secret `yaml:"token,omitempty"`
	TokenFile string        `yaml:"tokenFile,omitempty"`
	Channel   string        `yaml:"channel"`
	Loud      bool          `yaml:"loud"`
}

type loaded struct {
	*config.Config
	chat  chat
	token *config.SecretSource
}

func write(tb testing.TB, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

func loadPath(path string) (l *loaded, err error) {
	l = &loaded{}
	l.Config, err = config.Options{}.Load(path, config.Kinds{
		"console": func(sink *config.Sink) { sink.Block.Decode(&struct{}{}) },
		"chat": func(sink *config.Sink) {
			sink.Block.Decode(&l.chat)
			l.token = sink.Block.Secret("token", l.chat.Token, l.chat.TokenFile, nil)
		},
	})
	return l, err
}

func load(t *testing.T, text string) *loaded {
	t.Helper()
	l, err := loadPath(write(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// problems returns the error's lines, without the file's folder.
func problems(t *testing.T, text string) []string {
	t.Helper()
	path := write(t, text)
	if _, err := loadPath(path); err != nil {
		return strings.Split(strings.ReplaceAll(err.Error(), filepath.Dir(path)+"/", ""), "\n")
	}
	return nil
}

// meaning is all that a config says, its secret included.
func (l *loaded) meaning(t *testing.T) string {
	t.Helper()
	text, err := yaml.Marshal(l.Config)
	token, tokenErr := l.token.Value()
	if err != nil || tokenErr != nil {
		t.Fatal(err, tokenErr)
	}
	return string(text) + token
}

const clean = `cluster: prod
watch:
  namespaces: [billing]
sinks:
  - name: alerts
    events: [job.failed]
    retryFor: 48h
    chat:
      token: t0ken
      channel: "#größe"
`

func TestFilesAsPeopleSaveThemMeanTheSame(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		return text
	}
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	t.Setenv("TOKEN", "t0ken\n")
	t.Setenv("RETRY", "2d")
	want := load(t, clean).meaning(t)
	for name, text := range map[string]string{
		"BOM":                   "\ufeff" + clean,
		"CRLF":                  with("\n", "\r\n"),
		"UTF-16LE":              utf16(unicode.LittleEndian),
		"UTF-16BE":              utf16(unicode.BigEndian),
		"empty for the default": with("watch:\n", "watch:\n  sidecars: []\n  timeZone: ''\n"),
		"document markers":      "---\n# a comment\n---\n" + clean + "---\n",
		"no last newline":       strings.TrimSpace(clean),
		"empty sections":        "instance:\nleaderElection: {}\nlisten:\n" + with("    retryFor", "    match: #none\n    retryFor"),
		"days":                  with("48h", "2d"),
		"days and hours":        with("48h", "1d24h"),
		"variables":             with("t0ken", "${TOKEN}", "48h", "${RETRY}"),
		"a block scalar":        with("t0ken", "|\n        t0ken"),
		"lone values":           with("[billing]", "billing", "[job.failed]", "job.failed"),
		"a full event type":     with("job.failed", "jobherald.job.failed"),
		"a repeated list item":  with("[billing]", "[billing, billing]"),
		"anchors": "x-base: &base {retryFor: 48h, name: overridden}\nx-token: &token t0ken\n" +
			with("    retryFor: 48h", "    <<: *base", "t0ken", "*token"),
		"JSON with tabs": "{\n\t\"cluster\": \"prod\",\n\t\"watch\": {\"namespaces\": [\"billing\"]},\n\t\"sinks\": [{\"name\":\"alerts\", \"match\": null,\n" +
			"\t\t\"events\": [\"job.failed\"], \"retryFor\": \"2d\", \"chat\": {\"token\": \"t0ken\", \"channel\": \"#gr\\u00f6\\u00dfe\"}}]\n}",
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, load(t, text).meaning(t)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "---\n", "{}", "sinks:\n", "sinks: []"} {
		l := load(t, text)
		got := fmt.Sprint(l.Cluster, " ", l.Listen, " ", l.Instance, l.LeaderElection, len(l.Sinks), " ", l.Sinks[0].Name, " ", l.Sinks[0].RetryFor)
		if want := "default :8080 { jobherald} {15s 10s 1s} 1 console 24h0m0s"; got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

func TestAllProblemsComeAtOnceWithLineAndFix(t *testing.T) {
	got := problems(t, `clustr: prod
selector: a=b
leaderElection:
  leaseDuration: 15
sinks:
  - name: alerts
    events:
      - job.started
      - job.faild
      - job.exploded
    retryFor: two days
    channel: a
    chat:
      events: [job.failed]
      loud: very
      colour: red
  - name: alerts
    console:
  - consol:
`)
	want := []string{
		`c.yaml:1: unknown key "clustr" at the top level; did you mean "cluster"?`,
		`c.yaml:2: unknown key "selector" at the top level; it belongs under a sink's "match" or under "watch", so move it there`,
		`c.yaml:4: leaderElection.leaseDuration: "15" is a duration without a unit; add s, m, h or d, as in 30s`,
		`c.yaml:9: events: unknown event type "job.faild"; did you mean "job.failed"?`,
		`c.yaml:10: events: unknown event type "job.exploded"; the types are ` +
			`job.started, job.suspended, job.resumed, job.succeeded, job.failed, job.aborted, job.lost, job.deleted, ` +
			`job.retrying, job.progress, job.stuck, job.unstuck, job.overdue, cronjob.missed, cronjob.recovered, ` +
			`cronjob.stale, cronjob.suspended, cronjob.resumed, cronjob.deleted`,
		`c.yaml:11: retryFor: "two days" is not a duration; write it like 30s, 5m, 1h30m or 1d`,
		`c.yaml:12: unknown key "channel" in an entry of "sinks"; it belongs under a sink's "chat", so move it there`,
		`c.yaml:14: unknown key "events" under a sink's "chat"; it belongs in an entry of "sinks", so move it there`,
		`c.yaml:15: chat.loud: must be true or false`,
		`c.yaml:16: unknown key "colour" under a sink's "chat"; the keys here are channel, loud, token, tokenFile`,
		`c.yaml:17: name: "alerts" is already the name of the sink on line 6; give each sink its own`,
		`c.yaml:19: name: every sink needs one; add a line such as "name: alerts"`,
		`c.yaml:19: sink: has no kind; add one of chat, console`,
		`c.yaml:19: unknown key "consol" in an entry of "sinks"; did you mean "console"?`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEachMistakeGivesOneMessageThatNamesItsCause(t *testing.T) {
	inChat := func(lines string) string { return "sinks:\n- name: a\n  chat:\n    " + lines + "\n" }
	bomb := []byte("x-0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 30; i++ {
		bomb = fmt.Appendf(bomb, "x-%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	t.Setenv("EMPTY", "")
	for _, c := range []struct{ text, want string }{
		{inChat("channel: #alerts"), `:4: chat.channel: "#" starts a comment`},
		{"sinks:\n- name: a\n  chat: {channel: #alerts}\n", `:3: "#" starts a comment`},
		{"sinks:\n- name: a\n  chat: {token: ${TOKEN}}\n", `:3: inside { } or [ ], a value with ${VAR} needs quotes`},
		{"cluster: a\nwatch:\n\tselector: a=b\n", ":3: this line is indented with a tab"},
		{"cluster: a\nwatch:\n  namespaces:\n\t- a\n", ":4: this line is indented with a tab"},
		{"cluster: a\nlisten: 'open\n", "not valid YAML"},
		{"cluster: a\ncluster: b\n", `:2: key "cluster" is already set on line 1`},
		{"cluster: a\n---\ncluster: b\n", ":2: a second YAML document"},
		{"cluster: a\n# gr\xf6\xdfe\n", ":2: this is not UTF-8 text"},
		{"c\x00l\x00", ":1: this is not UTF-8 text"},
		{"just hidden words", `:1: the file: must hold "key: value" settings`},
		{"# " + strings.Repeat("x", 1<<20), "too large: the limit is 1 MiB"},
		{string(bomb), "too large with its aliases"},
		{"x-a: &a [*a]\n", "too large with its aliases"},
		{"watch: &a {<<: *a}\n", "too large with its aliases"},
		{"cluster: Prod_1", `cluster: "Prod_1" is not a DNS label`},
		{"cluster: [a]", "cluster: must be a single value"},
		{"listen: 8080", `write it like ":8080"`},
		{"leaderElection: {leaseDuration: 5s}", "5s must be longer than renewDeadline (10s)"},
		{"leaderElection: {leaseDuration: 15500ms}", "must be whole seconds"},
		{"leaderElection: {retryPeriod: 9s}", "1.2 times retryPeriod"},
		{"leaderElection: {retryPeriod: -1s}", "negative"},
		{"watch:\n  namespaces:\n  - a\n  - ci-*\n", `:4: watch.namespaces: "ci-*" is not a namespace; patterns do not work here`},
		{"watch: {namespaces: [a, b], excludeNamespaces: ['*']}", "leaves nothing to watch"},
		{"watch: {excludeNamespaces: 'a b'}", "can match no namespace"},
		{"watch:\n  namespaces: a, b\n", "put a list in brackets"},
		{"watch: {selector: {team: billing}}", `such as "team=billing`},
		{"watch: all", "the keys here are excludeNamespaces, expectedDuration"},
		{"cluster:prod\nwatch:\n", ":1: put a plain space after the colon"},
		{"watch:\n  selector:\u00a0a\n  namespaces: a\n", ":2: put a plain space after the colon"},
		{inChat("token: $TOKEN"), "a variable needs braces"},
		{"watch: {selector: 'a in b'}", "is not a label selector"},
		{"watch: {includeAnnotations: ['a/*']}", "is not an annotation key"},
		{"sinks: {name: a}", "sinks: must be a list"},
		{"sinks: [{name: a b, console: }]", `"a b" is not valid`},
		{"sinks: [{name: a, console: , chat: }]", "has both chat and console"},
		{"sinks: [{name: a, console: , retryFor: 0s}]", "must be more than 0s"},
		{"sinks: [{name: a, console: , events: [failed]}]", `did you mean "job.failed"?`},
		{inChat("token: ${NOT_SET}"), ":4: chat.token: the environment variable NOT_SET is not set"},
		{inChat("token: ${EMPTY}"), "chat.token: it is empty"},
		{inChat("token: ${A:-hidden}"), "write a variable as ${NAME}"},
		{inChat("token: *hidden"), `:4: "*" starts an alias`},
		{inChat("token: !hidden"), `"!" starts a YAML tag`},
		{inChat("token: [hidden]"), "must be a single value"},
		{inChat("token:hidden"), "with a space after each colon"},
		{inChat("{token:hidden}"), "put a space after the colon"},
		{inChat("tokenFile: xoxb-hidden"), "this key takes a path"},
		{inChat("tokenFile: /no/such/file"), "/no/such/file: no such file"},
		{inChat("token: hidden\n    tokenFile: /a"), "token is set too"},
	} {
		if got := problems(t, c.text); len(got) != 1 || !strings.Contains(got[0], c.want) || strings.Contains(got[0], "hidden") {
			t.Errorf("%.80q gave %q, want %q alone and no secret", c.text, got, c.want)
		}
	}
}

func TestAVariableStaysAValue(t *testing.T) {
	t.Setenv("TRICKY", "a: [b] # ${C}")
	l := load(t, "sinks:\n- name: a\n  chat:\n    channel: ${TRICKY} $5 $${KEPT} # ${NOT_SET}\n")
	if want := "a: [b] # ${C} $5 ${KEPT}"; l.chat.Channel != want {
		t.Errorf("got %q, want %q", l.chat.Channel, want)
	}
}

func TestASecretFileIsTrimmedAndReadAgain(t *testing.T) {
	path := write(t, "\ufefffirst-secret\r\n")
	l := load(t, "sinks: [{name: a, chat: {tokenFile: "+path+"}}]")
	for _, want := range []string{"first-secret", "second-secret"} {
		if got, err := l.token.Value(); got != want || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
		if err := os.WriteFile(path, []byte("second-secret\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got := l.Sinks[0].Block.Redact("first-secret, then second-secret"); got != "<secret>, then <secret>" {
		t.Errorf("redacted, it is %q", got)
	}
}

func TestASecretMasksItself(t *testing.T) {
	for value, want := range map[string]string{
		"hidden": "<secret>", "https://example.com/hidden?hidden": "https://example.com/<secret>", "nats://nats:4222": "nats://nats:4222",
		"nats://me:hidden@nats": "<secret>", "nats://hidden/x@nats": "<secret>",
	} {
		settings := load(t, fmt.Sprintf("sinks: [{name: a, chat: {token: %q}}]", value)).chat
		var shown strings.Builder
		fmt.Fprintf(&shown, "%v %+v %#v %+v", settings, settings, settings, struct{ unexported chat }{settings})
		slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "settings", settings)
		if got := settings.Token.String(); got != want || strings.Contains(shown.String(), "hidden") {
			t.Errorf("%s shows as %s, want %s; printed: %s", value, got, want, &shown)
		}
	}
}

func TestWithoutKindsTheSinksNeedNoSecrets(t *testing.T) {
	cfg, err := config.Options{}.Load(write(t, "leaderElection: {retryPeriod: 2s}\nsinks:\n- name: a\n  chat:\n    token: ${NOT_SET}"), nil)
	if err != nil || cfg.LeaderElection.RetryPeriod != 2*time.Second {
		t.Errorf("got %+v and %v", cfg, err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(clean)
	f.Add("x-a: &a {name: a}\nsinks: [{<<: [*a], console: , match: {namespaces: a}}]")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "File") {
			return // it could name any file
		}
		path := write(t, text)
		if l, err := loadPath(path); err == nil {
			l.meaning(t)
		} else if !strings.HasPrefix(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
