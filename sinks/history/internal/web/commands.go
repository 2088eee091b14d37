package web

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// kubernetesName fits every name that Kubernetes accepts for these objects. To a shell, a flag parser and
// a silence's pattern it is one plain word. A command with any other name is not offered at all.
var kubernetesName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,252}$`)

func areNames(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !kubernetesName.MatchString(name) })
}

type command struct{ Purpose, Text string }

type commands struct {
	Cluster string
	List    []command
}

func (c *commands) add(purpose, format string, names ...string) {
	if !areNames(names...) {
		return
	}
	var args []any
	for _, name := range names {
		args = append(args, name)
	}
	c.List = append(c.List, command{purpose, fmt.Sprintf(format, args...)})
}

// wordsOf returns what a message about the event would say, so that the page and the message agree.
func wordsOf(e event.Event) message.Message {
	var none message.Links
	m := message.New(e, alert.Notification{}, none)
	cause := cmp.Or(e.Data.Cause, &event.Cause{})
	names := []string{e.Data.Namespace(), cause.Pod, cause.Container, cmp.Or(e.Data.Job, &event.Job{}).Name, cmp.Or(e.Data.CronJob, &event.CronJob{}).Name}
	if !areNames(slices.DeleteFunc(names, func(name string) bool { return name == "" })...) {
		m.Command = ""
	}
	return m
}

// instanceFlags address the daemon that serves the page.
func (s *site) instanceFlags() string {
	if s.Instance.Namespace != "" && !areNames(s.Instance.Namespace) {
		return ""
	}
	return s.Instance.Flags()
}

func (s *site) addSilence(c *commands, key store.SeriesKey) {
	c.add("Silence its alerts for two hours", "jobherald silence add %s/%s --for 2h"+s.instanceFlags(), key.Namespace, key.Name)
}

func (v *visit) addRunNow(c *commands, namespace, cronJob string) {
	const maxJobName, suffix = 63, len("-manual-0102-1504")
	name := cronJob[:min(len(cronJob), maxJobName-suffix)] + v.clock.now.UTC().Format("-manual-0102-1504")
	c.add("Start a run now", "kubectl -n %s create job %s --from=cronjob/%s", namespace, name, cronJob)
}

// isStillStaleFor tells what the state Stale hides. A CronJob that has been resumed or made anew since has a next run.
func isStillStaleFor(series store.Series, reason string) bool {
	isStillStale := series.State == event.StateStale && series.NextRunAt.IsZero()
	hasReason := series.Trouble != nil && series.Trouble.Data.Reason == reason
	return isStillStale && hasReason
}

func isDeleted(series store.Series) bool {
	return series.State == event.StateDeleted || isStillStaleFor(series, "Deleted")
}

func isGone(run store.RunDetail) bool {
	return slices.ContainsFunc(run.Events, func(e store.Event) bool {
		return e.Type == event.JobDeleted || e.Type == event.JobAborted || e.Type == event.JobLost
	})
}

// adviceOn gives that of the message about e, unless the Job has been deleted since, and its Pods with it.
func adviceOn(run store.RunDetail, e event.Event) (hint, command string) {
	words := wordsOf(e)
	if !isGone(run) {
		return words.Hint, words.Command
	}
	hadLog := e.Data.Cause != nil && e.Data.Cause.HasLog()
	if e.Type == event.JobFailed && hadLog {
		words.Hint = strings.TrimSpace(words.Hint + " The Job has been deleted since, so look for its log where your cluster's logs are collected.")
	}
	e.Data.Cause = &event.Cause{PodGone: true}
	return words.Hint, wordsOf(e).Command
}

func (v *visit) seriesCommands(series store.Series) commands {
	c := commands{Cluster: message.Line(series.Cluster, maxName)}
	v.addSilence(&c, series.Key())
	if series.Kind == event.SeriesCronJob && !isDeleted(series) {
		v.addRunNow(&c, series.Namespace, series.Name)
		if series.State == event.StateSuspended || isStillStaleFor(series, "Suspended") {
			c.add("Resume it", `kubectl -n %s patch cronjob/%s -p '{"spec":{"suspend":false}}'`, series.Namespace, series.Name)
		}
	}
	return c
}

func (v *visit) runCommands(run store.RunDetail, series store.Series) commands {
	c, job := commands{Cluster: message.Line(run.Cluster, maxName)}, run.Job
	if !isGone(run) {
		c.add("Describe the Job", "kubectl -n %s describe job/%s", job.Namespace, job.Name)
	}
	if !run.HasEnded() {
		c.add("Wait for its end", "jobherald wait -n %s %s", job.Namespace, job.Name)
	}
	v.addSilence(&c, series.Key())
	hasCronJob := run.CronJob != nil && !isDeleted(series)
	if hasCronJob && run.HasEnded() {
		v.addRunNow(&c, job.Namespace, run.CronJob.Name)
	}
	if slices.ContainsFunc(run.Deliveries, func(d store.Delivery) bool { return d.State == extension.Dead }) {
		c.add("Send the dead letters again", "jobherald redeliver"+v.instanceFlags())
	}
	return c
}
