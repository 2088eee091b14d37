package smoke

import (
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/harness"
	"github.com/jobherald/jobherald/test/internal/jobs"
	"github.com/jobherald/jobherald/test/standin/pagerdutyapi"
)

func TestAFailurePagesAndTheNextRunClosesThePage(t *testing.T) {
	e := harness.New(t)
	pager := pagerdutyapi.Start()
	t.Cleanup(pager.Close)
	e.Sinks = append(e.Sinks, pager.Sink("pager"))
	awaitOpen := func(want string) {
		e.Until("the pages", func() error {
			return await.That(strings.Join(pager.Open(), " ") == want, "these are open: %v", pager.Open())
		})
	}
	e.Start()
	failed := e.Create(jobs.Real(e.Namespace, "migrate", "3"))
	awaitOpen("test/" + e.Namespace + "/Job/migrate")
	e.Delete(failed)
	e.Create(jobs.Real(e.Namespace, "migrate", "0"))
	awaitOpen("")
	harness.WantEqual(e, "invalid requests", len(pager.Invalid()), 0)
}
