package deploy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/repo"
)

type ruleFile struct {
	Groups []struct {
		Rules []struct{ Alert, Expr string }
	}
}

func alertRules(t *testing.T) []struct{ Alert, Expr string } {
	t.Helper()
	var file ruleFile
	must(t, yaml.Unmarshal([]byte(readFile(t, chart, "files", "alerts.yaml")), &file))
	return file.Groups[0].Rules
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	must(t, json.Unmarshal([]byte(readFile(t, chart, "files", "dashboard.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" { // label_values(SERIES, LABEL)
			queries = append(queries, variable.Query[len("label_values("):strings.LastIndex(variable.Query, ",")])
		}
	}
	return queries
}

func TestAlertsFireWhenTheyShouldAndOnlyThen(t *testing.T) {
	cases := repo.Path("test", "deploy", "testdata", "alerts-test.yaml")
	_, err := run(t, binaries.Promtool, "", "test", "rules", cases)
	must(t, err)
	for _, rule := range alertRules(t) {
		if !strings.Contains(readFile(t, cases), `alertname="`+rule.Alert+`"`) {
			t.Errorf("no case fires %s", rule.Alert)
		}
		if !strings.Contains(readFile(t, repo.Path("docs", "tasks", "monitor.md")), "`"+rule.Alert+"`") {
			t.Errorf("docs/tasks/monitor.md lacks %s", rule.Alert)
		}
	}
}

func TestThePrometheusRuleIsValidAndSeesOneReleaseAlone(t *testing.T) {
	objects := render(t, "{fullnameOverride: second, prometheusRule: {enabled: true}}")
	spec := string(only[struct{ Spec json.RawMessage }](t, objects, "PrometheusRule").Spec)
	_, err := run(t, binaries.Promtool, "", "check", "rules", writeFile(t, t.TempDir(), "rules.yaml", spec))
	must(t, err)
	series, scoped := strings.Count(spec, "jobherald_"), strings.Count(spec, `{job=\"second\",namespace=\"jobherald\"`)
	series -= strings.Count(spec, "jobherald_cronjob_") // these have the CronJob's namespace, and are joined to one that is narrowed
	if series == 0 || scoped != series {
		t.Errorf("%d of %d series are narrowed to the release:\n%s", scoped, series, spec)
	}
}

func TestTheDashboardShowsOpenAlertsAndTakesNoQuietEventForAFailure(t *testing.T) {
	queries := strings.Join(dashboardQueries(t), "\n")
	if !strings.Contains(queries, "jobherald_open_alerts") || strings.Contains(queries, "result!") {
		t.Errorf("want a query of jobherald_open_alerts, and each result of a delivery by name:\n%s", queries)
	}
}

func TestTheDashboardsQueriesAreValid(t *testing.T) {
	rules := bytes.NewBufferString("groups:\n- name: dashboard\n  rules:\n")
	for i, query := range dashboardQueries(t) {
		fmt.Fprintf(rules, "  - {record: query%d, expr: %q}\n", i, regexp.MustCompile(`\$__\w+`).ReplaceAllString(query, "5m"))
	}
	_, err := run(t, binaries.Promtool, "", "check", "rules", writeFile(t, t.TempDir(), "rules.yaml", rules.String()))
	must(t, err)
}

func TestTheManualsObjectivesFireWhenTheyShouldAndOnlyThen(t *testing.T) {
	dir := t.TempDir()
	rules := regexp.MustCompile("(?s)```yaml\n(.+?)```").FindStringSubmatch(readFile(t, repo.Path("docs", "tasks", "set-an-objective.md")))
	writeFile(t, dir, "objectives.yaml", rules[1])
	_, err := run(t, binaries.Promtool, "", "test", "rules", writeFile(t, dir, "cases.yaml", readFile(t, repo.Path("test", "deploy", "testdata", "objectives-test.yaml"))))
	must(t, err)
}
