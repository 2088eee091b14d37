package auditreport

import (
	"testing"

	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/watcher/audit"
)

func TestOnlyAJobThatWasPrintedAsStuckSharesThatFix(t *testing.T) {
	report := New(termui.FormatText, "", "")
	for _, c := range []struct{ kind, namespace, resource, own, want string }{
		{"no-deadline", "a", "job", "patch", "kubectl patch"},
		{"stuck", "a", "job", "delete", "kubectl delete"},
		{"no-deadline", "a", "job", "patch", "kubectl delete"},
		{"no-deadline", "a", "cronjob", "patch", "kubectl patch"},
		{"no-deadline", "b", "job", "patch", "kubectl patch"},
	} {
		got, _ := report.fixOf(audit.Finding{Kind: c.kind, Namespace: c.namespace, Resource: c.resource, Name: "x", Fix: []string{c.own}})
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
