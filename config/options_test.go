package config_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobherald/jobherald/config"
)

// loadWith gives the warnings and the error as lines, without the file's name.
func loadWith(t *testing.T, opts config.Options, text string) (cfg *config.Config, said []string) {
	t.Helper()
	path := write(t, text)
	opts.Warn = func(text string) { said = append(said, "warning"+strings.TrimPrefix(text, path)) }
	cfg, err := opts.Load(path, config.Kinds{
		"console": func(sink *config.Sink) { sink.Block.Decode(&struct{}{}) },
		"chat": func(sink *config.Sink) {
			var settings struct {
				Token     config.Secret
				TokenFile string `yaml:"tokenFile"`
				Channel   string
				TLS       config.TLS
			}
			sink.Block.Decode(&settings)
			sink.Block.TLS(settings.TLS)
			token := sink.Block.Secret("token", settings.Token, settings.TokenFile, func(value string) error {
				if !strings.HasPrefix(value, "xoxb-") {
					return errors.New("is no token")
				}
				return nil
			})
			if token == nil {
				sink.Block.Errorf("token", "is missing")
			}
		},
	})
	if err != nil {
		said = append(said, strings.Split(strings.ReplaceAll(err.Error(), path, "error"), "\n")...)
	}
	return cfg, said
}

// wantSaid compares the start of each line.
func wantSaid(t *testing.T, opts config.Options, text string, want ...string) {
	t.Helper()
	_, said := loadWith(t, opts, text)
	for i := range min(len(said), len(want)) {
		said[i] = said[i][:min(len(said[i]), len(want[i]))]
	}
	if diff := cmp.Diff(want, said); diff != "" {
		t.Errorf("%s: -want +got:\n%s", text, diff)
	}
}

func TestAFileWithoutSettingsIsWarnedOf(t *testing.T) {
	for _, text := range []string{"", "\n# sinks:\n", "---\n", "{}", "x-common: &common {}"} {
		wantSaid(t, config.Options{}, text, "warning:1: the file holds no settings, so")
	}
	wantSaid(t, config.Options{}, "cluster: prod")
	for _, text := range []string{"", "config:", "config: {}", "jobherald: {config: {cluster: prod}}"} {
		wantSaid(t, config.Options{HelmValues: true}, text, `warning:1: the file holds no settings under "config"`)
	}
}

func TestAnEmptyListOfSinksIsWarnedOf(t *testing.T) {
	for _, sinks := range []string{"sinks:", "sinks:\n  # the team's", "sinks:\n  -", "sinks: []"} {
		wantSaid(t, config.Options{}, "cluster: prod\n"+sinks, "warning:2: sinks: the list is empty, so")
	}
	wantSaid(t, config.Options{}, "sinks: [{name: a, console: {}}]")
}

func TestASecretThatIsRefusedIsNotAlsoCalledMissing(t *testing.T) {
	wantSaid(t, config.Options{}, `sinks: [{name: a, chat: {tokenFile: "${UNSET}/token"}}]`, "error:1: chat.tokenFile: the environment variable UNSET is not set")
}

func TestAMatchThatNoEventCanMeetIsWarnedOf(t *testing.T) {
	const outside, excluded = "it is outside watch.namespaces", "watch.excludeNamespaces leaves it out"
	for _, c := range []struct{ watch, match, why string }{
		{"namespaces: [billing]", "biling", outside},
		{"namespaces: [billing]", "data-*", outside},
		{"namespaces: [billing, ci-1], excludeNamespaces: [ci-1]", "ci-*", outside},
		{"excludeNamespaces: [ci-*]", "ci-1", excluded},
		{"excludeNamespaces: [ci-*]", "ci-*", excluded},
		{"", "billing", ""},
		{"namespaces: [billing, data-1]", "data-*", ""},
		{"namespaces: [billing]", "*", ""},
		{`excludeNamespaces: ["ci-?"]`, "ci-*", ""},
	} {
		var want []string
		if c.why != "" {
			want = []string{`warning:2: match.namespaces: the sink gets no events from "` + c.match + `", because ` + c.why}
		}
		wantSaid(t, config.Options{}, "watch: {"+c.watch+"}\nsinks: [{name: a, console: {}, match: {namespaces: [\""+c.match+"\"]}}]", want...)
	}
}

func TestNoSecretsPassesOverAbsentSecretsAndNothingElse(t *testing.T) {
	t.Setenv("WITHHELD", "")
	t.Setenv("WRONG", "abc")
	for settings, want := range map[string]string{
		`token: "${UNSET}"`:                    "warning:1: chat.token: not checked",
		`token: "xoxb-${UNSET}"`:               "warning:1: chat.token: not checked",
		`token: "${WITHHELD}"`:                 "warning:1: chat.token: not checked",
		`tokenFile: /run/absent`:               "warning:1: chat.tokenFile: not checked",
		`token: xoxb-1, tls: {caFile: /no/ca}`: "warning:1: chat.tls: not checked",
		`token: "${WRONG}"`:                    "error:1: chat.token: is no token",
		`token: ""`:                            "error:1: chat.token: it is empty",
		`token: "${UNSET"`:                     "error:1: chat.token: write a variable as",
		`channel: a`:                           "error:1: chat.token: is missing",
		`token: "${UNSET}", tokenFile: /a`:     "error:1: chat.tokenFile: token is set too",
		`token: "${UNSET}", chanel: a`:         `error:1: unknown key "chanel"`,
		`token: xoxb-1, channel: "${UNSET}"`:   "error:1: chat.channel: the environment variable UNSET is not set; this setting is no secret",
	} {
		text := "sinks: [{name: a, chat: {" + settings + "}}]"
		wantSaid(t, config.Options{NoSecrets: true}, text, want)
		if cfg, _ := loadWith(t, config.Options{}, text); cfg != nil {
			t.Errorf("%s: it loads without NoSecrets too", text)
		}
	}
}

func TestHelmValuesGiveTheConfigAndItsVariables(t *testing.T) {
	t.Setenv("CLUSTER", "of-the-shell")
	const values = `replicaCount: 3
env: [{name: CLUSTER, value: prod}, {name: TOKEN, valueFrom: {secretKeyRef: {name: a, key: b}}}]
config:
  cluster: ${CLUSTER}
`
	opts := config.Options{HelmValues: true}
	cfg, said := loadWith(t, opts, values)
	if len(said) > 0 || cfg.Cluster != "prod" {
		t.Errorf("got %+v, and it said %q", cfg, said)
	}
	wantSaid(t, opts, values+`  sinks: [{name: a, chat: {token: "${TOKEN}"}}]`, "error:5: chat.token: the environment variable TOKEN is not set")
	wantSaid(t, opts, "config: [a]", `error:1: the file: must hold "key: value"`)
}
