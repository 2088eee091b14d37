package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/actions"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

type command struct{ Purpose, Text string }

type commands struct {
	Cluster string
	List    []command
}

func (c *commands) add(purpose, format string, names ...string) {
	if !actions.AreNames(names...) {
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
	if !actions.AreNames(slices.DeleteFunc(names, func(name string) bool { return name == "" })...) {
		m.Command = ""
	}
	return m
}

// addSilences offers to end those that were added, or else to add one for a series without an alert, which has its own buttons.
func (v *visit) addSilences(c *commands, series store.Series) {
	for _, silence := range series.Silences {
		if silence.ID != "" {
			purpose := fmt.Sprintf("End the silence of %s that lasts until %s", message.Line(silence.Target, 2*maxName), v.minute(silence.Until).Text)
			c.add(purpose, "jobherald silence expire %s"+v.Actions.InstanceFlags(series), silence.ID)
		}
	}
	mayNeedOne := series.Recurring && series.Alert == nil && len(series.Silences) == 0
	if text := v.Actions.Command(series, actions.Request{Verb: event.VerbSilence}); mayNeedOne && text != "" {
		c.List = append(c.List, command{"Silence it for two hours", text})
	}
}

func (v *visit) addRunNow(c *commands, namespace, cronJob string) {
	const maxJobName, suffix = 63, len("-manual-0102-1504")
	name := cronJob[:min(len(cronJob), maxJobName-suffix)] + v.clock.now.UTC().Format("-manual-0102-1504")
	c.add("Start a run now", "kubectl -n %s create job %s --from=cronjob/%s", namespace, name, cronJob)
}

func isGone(run store.RunDetail) bool {
	return slices.ContainsFunc(run.Events, func(e store.Event) bool {
		return e.Type == event.JobDeleted || e.Type == event.JobAborted || e.Type == event.JobLost
	})
}

// adviceOn gives that of the message about e. The watcher follows a Pod only while its run is stuck or is what an alert is about.
// So that is when its log is offered, and not once the Job has been deleted.
func adviceOn(run store.RunDetail, e event.Event, series store.Series) (hint, command string) {
	isTrouble := series.Trouble != nil && series.Trouble.ID == e.ID
	if isTrouble && series.Trouble.Data.Cause != nil {
		e.Data.Cause = series.Trouble.Data.Cause
	}
	switch cause := cmp.Or(e.Data.Cause, &event.Cause{}); {
	case isGone(run):
		e.Data.Cause = cause.WithoutPod()
	case cause.HasLog() && !isTrouble && !run.IsStuck:
		var c commands
		c.add("", "kubectl -n %s get pod %s", e.Data.Namespace(), cause.Pod)
		return message.Line(cause.Hint+" Its Pod may be gone by now.", maxSentence), cmp.Or(c.List...).Text
	}
	words := wordsOf(e)
	return words.Hint, words.Command
}

func (v *visit) seriesCommands(series store.Series) commands {
	c := commands{Cluster: message.Line(series.Cluster, maxName)}
	v.addSilences(&c, series)
	if series.Kind == event.SeriesCronJob && !series.Has(event.StateDeleted) {
		v.addRunNow(&c, series.Namespace, series.Name)
		if series.Has(event.StateSuspended) {
			c.add("Resume it", `kubectl -n %s patch cronjob/%s -p '{"spec":{"suspend":false}}'`, series.Namespace, series.Name)
		}
	}
	return c
}

func (v *visit) runCommands(run store.RunDetail, series store.Series) commands {
	c, job := commands{Cluster: message.Line(run.Cluster, maxName)}, run.Job
	if !isGone(run) {
		kind, _, _ := strings.Cut(job.Ref(), "/")
		c.add("Describe the "+message.Line(job.Noun(), maxName), "kubectl -n %s describe %s/%s", job.Namespace, kind, job.Name)
	}
	hasPreset := func(t config.PresetType) bool {
		return t.Kind == job.Kind && t.GroupVersion().String() == job.APIVersion
	}
	switch {
	case run.HasEnded():
	case !job.IsWorkload():
		c.add("Wait for its end", "jobherald wait -n %s %s", job.Namespace, job.Name)
	case slices.ContainsFunc(config.PresetTypes(), hasPreset):
		c.add("Wait for its end", "jobherald wait -n %s %s/%s", job.Namespace, strings.ToLower(job.Kind), job.Name)
	}
	v.addSilences(&c, series)
	hasCronJob := run.CronJob != nil && !job.IsWorkload() && !series.Has(event.StateDeleted)
	if hasCronJob && run.HasEnded() {
		v.addRunNow(&c, job.Namespace, run.CronJob.Name)
	}
	var sinks []string
	for _, d := range run.Deliveries {
		if d.State == extension.Dead && !slices.Contains(sinks, d.Sink) {
			sinks = append(sinks, d.Sink)
			purpose := fmt.Sprintf("Send all dead letters of the sink %s again, also those of other runs and namespaces", d.Sink)
			c.add(purpose, "jobherald redeliver --sink %s"+v.Actions.InstanceFlags(series), d.Sink)
		}
	}
	return c
}
