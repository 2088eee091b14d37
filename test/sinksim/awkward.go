package sinksim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

var awkwardPieces = []string{
	`"`, `'`, `\`, "`", "```", "<!channel>", "<!here|here>", "<@U0123ABCD>", "<!subteam^S0123ABCD>", "@everyone", "<https://example.com|x>",
	"<", ">", "&", "&lt;", "&am", "*", "_", "~", "\x1b[31m", "\x1b[", "\x1b]8;;x\a", "<\x1b[0m!channel>", "\xff", "\xf0\x9f", "\x00", "\r", "\n", " ",
	"\u202e", "\u009b", "💥", "é", "漢", "{{.}}", "%s", "a", "<users/all>", "[x](https://example.com)", "<at>ops</at>", "{{DATE(2030-01-31T02:00:00Z)}}",
	`<a href="https://example.com">`, "\r\nBcc: x@example.com", "\r\n.\r\n", "=?utf-8?q?=0A?=", `","x":"`,
}

// Awkward returns text that is empty, short, close to one of the limits, or on one line longer than a whole message may be.
func Awkward(r *rand.Rand) string {
	var pieces []string
	for range r.IntN(5) {
		pieces = append(pieces, awkwardPieces[r.IntN(len(awkwardPieces))])
	}
	unit := strings.Join(pieces, "")
	size := []int{1, 1, 1, 30, 150, 200, 600, 1000, 2500, 3000}[r.IntN(10)]
	if r.IntN(200) == 0 {
		size = 33_000
	}
	return strings.Repeat("a", r.IntN(4)*r.IntN(2)) + strings.Repeat(unit, 1+size/max(len(unit), 1))
}

// AwkwardEvent returns a job.stuck with [Awkward] text wherever a Job or its owner could put some.
func AwkwardEvent(r *rand.Rand, id int) event.Event {
	text := func() string { return Awkward(r) }
	data := event.Data{
		Cluster: text(), Summary: text(), Reason: text(), Message: text(),
		Job:   &event.Job{Namespace: text(), Name: text(), UID: fmt.Sprint(id), Labels: map[string]string{"a": text()}, Owner: &event.Owner{Kind: text()}},
		Cause: &event.Cause{Reason: text(), Pod: text(), Container: text(), Node: text(), Message: text(), LogTail: text(), Hint: text()},
	}
	data.Job.Failed, data.Job.DurationSeconds = 1, new(r.Int64())
	data.Series = &event.Series{Kind: event.SeriesJob, Name: data.Job.Name}
	if r.IntN(2) == 0 {
		data.CronJob = &event.CronJob{Name: fmt.Sprint(id), Schedule: text(), ConsecutiveFailures: r.IntN(3)}
		data.Series = &event.Series{Kind: event.SeriesCronJob, Name: data.CronJob.Name, ConsecutiveFailures: data.CronJob.ConsecutiveFailures}
	}
	return event.New(fmt.Sprint(id), event.JobStuck, time.Now(), data)
}
