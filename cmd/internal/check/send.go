package check

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"time"

	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher/event"
)

// SendTest posts a test event to each sink, and prints how each took it.
func SendTest(ctx context.Context, cfg *config.Config, dispatcher *dispatch.Dispatcher) error {
	test := event.New("test_"+rand.Text(), event.CheckTest, time.Now(), event.Data{
		Cluster: cfg.Cluster,
		Summary: "This is a test event from jobherald check, for cluster " + cfg.Cluster,
	})
	failures, err := dispatcher.Probe(ctx, test)
	if err != nil {
		return err
	}
	for i, to := range dispatcher.Explain(event.Notice{Event: test}) {
		outcome := "ok"
		failure := failures[to.Sink]
		switch {
		case failure != nil:
			outcome = "FAILED: " + failure.Error()
		case to.WhyNot != "":
			outcome = "not tried: " + to.WhyNot
		case to.Where != "":
			outcome += ", to " + to.Where
		}
		if failure == nil && cfg.Sinks[i].Report != nil {
			outcome += "; with a sample report, and the next real one is due " + nextReport(cfg.Sinks[i].Report)
		}
		fmt.Fprintf(os.Stderr, "sink %s: %s\n", to.Sink, termui.Printable(outcome))
	}
	if len(failures) > 0 {
		return fmt.Errorf("%d of %s did not take the test event", len(failures), plural.Of(len(cfg.Sinks), "sink"))
	}
	return nil
}

func nextReport(report *config.Report) string {
	return report.Next(time.Now()).In(report.Location()).Format("Mon 2 Jan 2006 15:04 MST")
}
