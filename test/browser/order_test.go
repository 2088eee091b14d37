package browser_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

const troubleNames = "#troubles h2"

func TestTheWorstComesFirst(t *testing.T) {
	s := newScene()
	for i := range 6 {
		s.stands(s.add(event.JobFailed, run{series: fmt.Sprint("a-ci/build-", i), kind: event.SeriesJob, ago: time.Duration(50-i) * time.Hour}), event.StateFailing)
	}
	s.stands(s.add(event.JobFailed, run{series: "b/migrate", kind: event.SeriesJob, ago: time.Minute}), event.StateFailing)
	s.stands(s.add(event.JobFailed, run{series: "b/taken", ago: 60 * time.Hour}), event.StateFailing).Alert.Acknowledged = &event.Mark{By: "ada", At: s.now, Comment: "on it"}
	silenced := s.stands(s.add(event.JobFailed, run{series: "b/silenced", ago: 55 * time.Hour}), event.StateFailing)
	silenced.Silences = []event.Silence{
		{Mark: event.Mark{By: "grace", Until: s.now.Add(time.Hour), Comment: "upgrade"}, ID: "abc", Target: "b"},
		{Mark: event.Mark{By: event.ByConfig, Until: s.now.Add(time.Minute)}},
	}
	silenced.Alert.Silenced = &silenced.Silences[0].Mark
	s.stands(s.add(event.JobStuck, run{series: "z/load", ago: time.Hour}), event.StateFailing, event.StateStuck)
	s.stands(s.add(event.JobFailed, run{series: "z/backup", ago: 30 * time.Hour}), event.StateFailing, event.StateSuspended)
	s.stands(s.add(event.JobFailed, run{series: "z/often", ago: 50 * time.Minute}), event.StateFlapping, event.StateFailing).ConsecutiveFailures = 4
	s.stands(s.add(event.JobSucceeded, run{series: "z/fine", ago: time.Hour}), event.StateOK).Silences = silenced.Silences[:1]

	s.show(t, func(_ *server, b *tab) {
		b.open("/")
		b.expectExactly("h1", "12 of 13 series need attention")
		b.expectExactly(troubleNames, "z/backup", "z/often", "z/load", "6 one-off Jobs in a-ci", "b/migrate", "b/taken", "b/silenced")
		b.expectExactly(seriesNames, "z/backup", "z/often", "z/load", "b/taken", "b/silenced", "z/fine")
		b.expect("#heading", "Acknowledged or silenced: 2 of 12 alerts", "Records begin "+s.now.Add(-60*time.Hour).Format("Mon 2 Jan 15:04"))
		b.expect("#troubles article:first-child", "Failing", "Suspended", "It is suspended")
		b.expect("#troubles", "Acknowledged by ada", ": on it", "Silenced by grace until", "with all of b: upgrade", "Silenced by a window in the config")
		b.click("#troubles article:last-child summary")
		b.expectExactly("#troubles article:last-child dt", "Acknowledge", "Resolve")
		b.check("folded")

		for state, want := range map[string][]string{
			"stuck":     {"Stuck: 1 of 13 series", "z/load"},
			"suspended": {"Suspended: 1 of 13 series", "z/backup"},
			"missed":    {"Missed: 0 of 13 series"},
			"ok":        {"OK: 1 of 13 series"},
		} {
			b.open("/")
			b.follow("#state-" + state)
			b.expectExactly("h1, "+troubleNames, want...)
		}
		b.follow("#state-failing")
		b.expect(troubleNames, "z/often", "z/load")
		b.follow("#state-trouble")
		b.expectExactly(seriesNames, "z/backup", "z/often", "z/load", "b/taken", "b/silenced")
		b.follow(".fold h2 a")
		b.expectExactly(troubleNames, "a-ci/build-0", "a-ci/build-1", "a-ci/build-2", "a-ci/build-3", "a-ci/build-4", "a-ci/build-5")

		b.open("/series/z/fine")
		b.expect("#heading", "Silenced by grace")
		b.expectExactly("#commands dd:first-of-type code", "jobherald silence expire abc -n jobherald")
		b.expectNo("#commands", "silence add")
	})
}
