package cmd

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
)

const valuesSchemaPath = "../deploy/helm/jobherald/values.schema.json"

var (
	handWritten = regexp.MustCompile(`(?s)^.*\n    "generated": [^\n]*`)
	// These put each list of words, and each object of one member, on one line.
	wordList  = regexp.MustCompile(`\[\n(\s*"[^"]*",?\n)+\s*\]`)
	oneMember = regexp.MustCompile(`\{\n\s*([^\n]*)\n\s*\}`)
	lineBreak = regexp.MustCompile(`\n\s*`)
)

// Helm does not follow a reference to another file, so the config's definitions end the hand-written one.
func TestTheValuesSchemaIsCurrent(t *testing.T) {
	settings := map[string]reflect.Type{}
	for _, sink := range loadExample(t).Sinks {
		settings[sink.Block.Kind()] = reflect.TypeOf(sink.Block.Decoded())
	}
	generated, err := json.MarshalIndent(configDefinitions(settings), "  ", "  ")
	must(t, err)
	definitions := wordList.ReplaceAllStringFunc(string(generated), func(list string) string {
		return strings.NewReplacer("[ ", "[", " ]", "]").Replace(lineBreak.ReplaceAllString(list, " "))
	})
	for oneMember.MatchString(definitions) {
		definitions = oneMember.ReplaceAllString(definitions, "{$1}")
	}

	file, err := os.ReadFile(valuesSchemaPath)
	must(t, err)
	wantCurrent(t, valuesSchemaPath, string(handWritten.Find(file))+strings.TrimPrefix(definitions, "{")+"\n}\n")
}

func TestTheValuesSchemaAgreesWithTheDaemon(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(valuesSchemaPath)
	must(t, err)
	example, err := os.ReadFile("../config.example.yaml")
	must(t, err)
	for name, value := range map[string]string{"TEXT": "a", "NUMBER": "1", "BOOLEAN": "true", "DURATION": "1m", "EVENT": "job.failed"} {
		t.Setenv(name, value)
	}
	own := sinks.Kind{Name: "own", New: func(sinks.Setup) sinks.Sink { return nil }}
	const hook = `webhook: {url: "https://example.com"}`
	cases := map[string]bool{
		string(example): true,
		`null`:          true,
		`{sinks: null, watch: null, cluster: null, x-any: [1]}`:                                                true,
		`{cluster: 7, pprof: "yes", watch: {logLines: "20", progressFromLogs: "", namespaces: a}}`:             true,
		`{watch: {stuckAfter: 1d12h, missedAfter: " 1.5h ", expectedDuration: 0, namespaces: [a, 7, null]}}`:   true,
		`{cluster: "${TEXT}", pprof: "${BOOLEAN}", watch: {logLines: "${NUMBER}", stuckAfter: "${DURATION}"}}`: true,
		`sinks: [null, {name: 7, console: null}]`:                                                              true,
		`sinks: [{name: "${TEXT}", events: ["${EVENT}", jobherald.job.stuck, job.lost], console: {}}]`:         true,
		`sinks: [{name: a, events: job.failed, match: {expr: true}, ` + hook + `}]`:                            true,
		`sinks: [{name: a, webhook: {callbacks: {namespaces: a, prefix: "https://example.com/"}}}]`:            true,
		`sinks: [{name: a, webhook: {urlFile: /run/url, headers: {X-Count: 1}, secret: "${UNSET}"}}]`:          true,
		`sinks: [{name: a, slack: {webhookURLFile: /run/url}}, {name: b, nats: {urlFile: /run/url}}]`:          true,
		`sinks: [{name: a, own: {whatever: [1]}}, {name: b, own: null}]`:                                       true,

		`clustr: a`:                                                           false,
		`pprof: maybe`:                                                        false,
		`watch: {stuckAfter: 30}`:                                             false,
		`watch: {stuckAfter: 5 minutes}`:                                      false,
		`watch: {logLines: many}`:                                             false,
		`watch: {selector: {team: a}}`:                                        false,
		`sinks: {name: a, console: {}}`:                                       false,
		`sinks: [console]`:                                                    false,
		`sinks: [{console: {}}]`:                                              false,
		`sinks: [{name: a b, console: {}}]`:                                   false,
		`sinks: [{name: a}]`:                                                  false,
		`sinks: [{name: a, retryFor: 1h}]`:                                    false,
		`sinks: [{name: a, webhook: null}]`:                                   false,
		`sinks: [{name: a, slack: {channel: "#a"}}]`:                          false,
		`sinks: [{name: a, nats: {timeout: 1s}}]`:                             false,
		`sinks: [{name: a, webhook: {timeout: 1s}}]`:                          false,
		`sinks: [{name: a, webhook: "https://example.com"}]`:                  false,
		`sinks: [{name: a, console: {formt: json}}]`:                          false,
		`sinks: [{name: a, console: {}, format: json}]`:                       false,
		`sinks: [{name: a, console: {}, ` + hook + `}]`:                       false,
		`sinks: [{name: a, events: [job.faild], console: {}}]`:                false,
		`sinks: [{name: a, match: {namespace: a}, console: {}}]`:              false,
		`sinks: [{name: a, webhook: {callbacks: [{namespaces: a, url: b}]}}]`: false,
	}
	for _, kind := range builtInKinds() {
		cases[`sinks: [{name: a, `+kind.Name+`: {}}]`] = destinationKeys[kind.Name] == nil
	}
	for text, isValid := range cases {
		path := filepath.Join(t.TempDir(), "config.yaml")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		var log bytes.Buffer
		_, _, err := dispatch.Load(path, dispatch.Options{
			Kinds: append(builtInKinds(), own), Config: config.Options{NoSecrets: true}, Log: slog.New(slog.NewTextHandler(&log, nil)),
		})
		if (err == nil) != isValid || strings.Contains(log.String(), "did not close") {
			t.Errorf("%s: the daemon says %v %s", text, err, &log)
		}
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		must(t, err)
		values, err := jsonschema.UnmarshalJSON(bytes.NewBufferString(`{"config": ` + string(asJSON) + `}`))
		must(t, err)
		err = schema.Validate(values)
		if (err == nil) != isValid {
			t.Errorf("%s: the schema says %v", text, err)
		}
	}
}
