package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/config"
)

const export = `watch:
  workloads:
  - apiVersion: example.com/v1
    kind: Export
    succeeded: self.status.stage == "Done"
    failed: self.status.stage == "Broken"
`

func TestThePresetsLoadTogetherAndMayOverlap(t *testing.T) {
	var kinds []string
	for _, w := range load(t, "watch: {workloads: ["+strings.Join(config.Presets(), ", ")+", argo]}").Watch.Workloads {
		kinds = append(kinds, w.Kind)
	}
	if got, want := strings.Join(kinds, " "), "Workflow JobSet RayJob SparkApplication PipelineRun TaskRun TrainJob Backup"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachMistakeInAWorkloadIsNamedWithItsLine(t *testing.T) {
	with := func(old, now string) string { return strings.Replace(export, old, now, 1) }
	for text, want := range map[string]string{
		"watch:\n  workloads:\n  - argo\n  - valero\n":            `:4: watch.workloads: unknown preset "valero"; did you mean "velero"?`,
		"watch:\n  workloads: argo, ray\n":                        "each an entry of its own",
		with(`== "Broken"`, `= "Broken"`):                         ":6: ",
		with(`self.status.stage == "Broken"`, `status.stage`):     "undeclared reference to 'status'",
		with(`self.status.stage == "Broken"`, `size(self.spec)`):  "must give true or false",
		with(`    failed: self.status.stage == "Broken"`, ""):     "every workload needs one",
		with(`self.status.stage == "Broken"`, `! self.status.ok`): `:6: watch.workloads.failed: "!" starts a YAML tag`,
		export + "    message: it broke\n":                        "two pairs of quotes",
		export + "    message: has(self.a) ? self.a : self.b\n":   ":7: an expression with ? and : needs single quotes",
		"watch:\n  workloads:\n  - preset: argo\n":                "a preset's name alone",
		"watch:\n  workloads: {argo: true}\n":                     "a preset's name alone",
		with("example.com/v1", "batch/v1"):                        "Jobs are always watched",
		with("Export", "exports"):                                 ":4: ",
		export + "    mesage: self.status.why\n":                  `did you mean "message"?`,
		export + "    pods: {label: a=b}\n":                       "must be the key of a label",
		export + "    schedule: {kind: Plan, cron: self.spec.a}":  "every schedule needs one",
		strings.NewReplacer("example.com/v1", "velero.io/v1", "Export", "Backup").Replace(export) + "  - velero\n": "already described on line 3",
	} {
		if got := problems(t, text); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s\ngave %q, want %q alone", text, got, want)
		}
	}
}

func TestAnExclamationMarkInQuotesIsANegation(t *testing.T) {
	for _, value := range []string{`"! self.ok"`, `'! self.ok'`, ">-\n      ! self.ok"} {
		failed, _ := load(t, strings.Replace(export, `self.status.stage == "Broken"`, value, 1)).Watch.Workloads[0].Failed.MarshalText()
		if string(failed) != "! self.ok" {
			t.Errorf("%s gives %s", value, failed)
		}
	}
}

func evaluate[T config.FieldValue](t *testing.T, source, status string) (T, error) {
	t.Helper()
	var field config.Field[T]
	var object unstructured.Unstructured
	if err := field.UnmarshalText([]byte(source)); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte("{kind: Export, status: "+status+"}"), &object); err != nil {
		t.Fatal(err)
	}
	return field.Of(&object)
}

func TestAFieldThatIsAbsentIsFalseAndNoError(t *testing.T) {
	const full = "{stage: Done, errors: 2, conditions: [{type: Failed}], endedAt: '2030-01-31T09:00:00Z'}"
	for _, source := range []string{
		`self.status.stage != "Running"`, `self.status.errors > 0`, `self.status.conditions.exists(c, c.type == "Failed")`,
		`self.status.conditions[0].type == "Failed"`, `self.status.missing || self.status.stage.startsWith("D")`,
	} {
		for _, status := range []string{full, "null", "{}", "{conditions: []}", "{conditions: null}"} {
			if got, err := evaluate[bool](t, source, status); err != nil || got != (status == full) {
				t.Errorf("%s with %s is %v, %v", source, status, got, err)
			}
		}
	}
	for status, want := range map[string]time.Time{full: time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC), "{}": {}, "{endedAt: null}": {}, "{endedAt: ''}": {}} {
		if got, err := evaluate[time.Time](t, "self.status.endedAt", status); err != nil || !got.Equal(want) {
			t.Errorf("the time in %s is %v, %v", status, got, err)
		}
	}
}

func TestAFieldThatCannotBeReadIsAnError(t *testing.T) {
	many := fmt.Sprint("{items: [", strings.Repeat("a, ", 200), "]}")
	for _, c := range []struct{ source, status, want string }{
		{`self.status.errors > 0`, "{errors: many}", "no such overload"},
		{`self.status.done`, "{done: 'true'}", "must give true or false"},
		{`self.status.items.all(a, self.status.items.all(b, self.status.items.all(c, a + b != c)))`, many, "cost limit"},
	} {
		if got, err := evaluate[bool](t, c.source, c.status); got || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s is %v, %v; want an error with %q", c.source, got, err, c.want)
		}
	}
}
