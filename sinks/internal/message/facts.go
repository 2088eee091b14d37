package message

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// facts returns at most ten, which is all that a section holds in Slack.
func facts(data event.Data) (list []Fact) {
	add := func(name, value string) {
		value = Line(value, maxFact)
		if value != "" {
			list = append(list, Fact{name, value})
		}
	}
	add("Cluster", data.Cluster)
	add("Namespace", data.Namespace())
	switch {
	case data.CronJob != nil:
		kind, times := data.CronJob.Noun(), "Schedule"
		if kind == times { // as Velero's is called
			times = "Runs at"
		}
		add(kind, data.CronJob.Name)
		add(times, data.CronJob.Schedule+" "+data.CronJob.TimeZone)
	case data.Job != nil && data.Job.Owner != nil:
		add("Owner", data.Job.Owner.Kind+" "+data.Job.Owner.Name)
	}
	if failures := failuresInARow(data); failures > 1 {
		add("Failures in a row", fmt.Sprint(failures))
	}
	if job := data.Job; job != nil {
		if job.DurationSeconds != nil {
			add("Duration", (time.Duration(*job.DurationSeconds) * time.Second).String())
		}
		add("Attempts", attempts(job))
	}
	add("Cause", data.ShortCause())
	if cause := data.Cause; cause != nil {
		add("Container", cause.Container)
		add("Node", cause.Node)
	}
	return list
}

// Streak is a suffix such as " (3 in a row)" for a failure that is not the first, and otherwise empty.
func (m Message) Streak() string {
	if failures := failuresInARow(m.Event.Data); m.Event.Type == event.JobFailed && failures > 1 {
		return fmt.Sprintf(" (%d in a row)", failures)
	}
	return ""
}

func failuresInARow(data event.Data) int {
	if data.Series == nil { // a test event
		return 0
	}
	return data.Series.ConsecutiveFailures
}

func attempts(job *event.Job) string {
	active := job.Active
	if job.Outcome == event.OutcomeAborted { // they went with the Job
		active = 0
	}
	var parts []string
	for _, count := range []struct {
		n    int32
		what string
	}{{job.Failed, "failed"}, {job.Succeeded, "succeeded"}, {active, "active"}, {job.Restarts, "restarted in place"}} {
		if count.n > 0 {
			parts = append(parts, fmt.Sprint(count.n, " ", count.what))
		}
	}
	return strings.Join(parts, ", ")
}

// conditionMessage is empty where the summary has said the same, in its words for the cause.
func conditionMessage(data event.Data) string {
	if data.Cause == nil || data.Reason == "" {
		return data.Message
	}
	if data.Reason == data.Cause.Reason || data.Reason == "FailedIndexes" {
		return ""
	}
	return data.Message
}

var shellWords = regexp.MustCompile(`^[\w./=-]+( [\w./=-]+)*$`)

// command returns what to run first, or "" if there is nothing left to look at, or a name could mean something to a shell.
func command(e event.Event) string {
	job, cause := e.Data.Job, cmp.Or(e.Data.Cause, &event.Cause{})
	hasPod := cause.Pod != "" && !cause.PodGone
	isAboutCronJob := job == nil && e.Data.CronJob != nil
	isWaitingToRun := e.Type == event.JobStuck && e.Data.Reason != "CrashLoop"
	logShowsWhy := cause.HasLog() && !isWaitingToRun
	var text string
	switch {
	case e.Type == event.JobDeleted, isAboutCronJob && e.Data.CronJob.Deleted:
		return ""
	case isAboutCronJob:
		text = "describe " + e.Data.CronJob.Ref()
	case job == nil:
		return ""
	case e.Type == event.JobLost, e.Type == event.JobAborted, e.Data.Evidence != "", cause.PodGone && e.Type.IsVerdict() && !job.IsWorkload():
		text = "get events --field-selector involvedObject.name=" + job.Name // the Job may be gone too, and its Events outlive it
	case logShowsWhy && job.Restarts == 0:
		text = fmt.Sprintf("logs %s -c %s", cause.Pod, cause.Container)
	case hasPod && !e.Type.IsVerdict():
		text = "describe pod/" + cause.Pod
	default: // the Pod of a Job that failed in another way has usually been deleted
		text = "describe " + job.Ref()
	}
	text = fmt.Sprintf("kubectl -n %s %s", e.Data.Namespace(), text)
	if len(text) > maxDetail || !shellWords.MatchString(text) {
		return ""
	}
	return text
}

// repeatsCommand reports whether the hint only says to read the log that the command prints.
func repeatsCommand(cause *event.Cause, command string) bool {
	printsLog := strings.HasSuffix(command, " logs "+cause.Pod+" -c "+cause.Container)
	return printsLog && strings.HasPrefix(cause.Hint, event.ReadTheLog) && strings.HasSuffix(cause.Hint, "container "+cause.Container+".")
}
