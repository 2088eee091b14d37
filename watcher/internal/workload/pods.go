package workload

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/diagnose"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// PodReader finds the run that a Pod works for: the Job that controls it, or else the first described kind whose label it has.
type PodReader struct {
	kinds    []podKind
	withLogs bool
}

type podKind struct {
	name, label string
	selector    labels.Selector
}

// NewPodReader takes settings that have been validated.
func NewPodReader(settings *config.Watch) PodReader {
	r := PodReader{withLogs: settings.LogLines > 0}
	for i := range settings.Workloads {
		if described := &settings.Workloads[i]; described.Pods != nil {
			selector, _ := labels.Parse(described.Pods.Selector)
			r.kinds = append(r.kinds, podKind{described.Type().String(), described.Pods.Label, selector})
		}
	}
	return r
}

// Read cuts a Pod down. Its JobUID is the PodKey of its run, and empty if it has none.
func (r PodReader) Read(pod *corev1.Pod) diagnose.Observation {
	observed := diagnose.Read(pod, r.withLogs)
	for _, kind := range r.kinds {
		value := pod.Labels[kind.label]
		if observed.JobUID != "" || value == "" || !kind.selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		observed = diagnose.ReadFor(state.PodKeyOf(kind.name, pod.Namespace, value), pod, r.withLogs)
		observed.Kind, observed.Index = kind.name, stepOf(pod.Name)
		for i := range observed.Failures {
			if cause := &observed.Failures[i].Cause; isBookkeeping(cause.Message) {
				cause.Message = ""
			}
		}
	}
	return observed
}

// stepOf leaves out the end of a Pod's name, in which controllers make the tries of one step differ.
func stepOf(podName string) string {
	if cut := strings.LastIndexByte(podName, '-'); cut > 0 {
		return podName[:cut]
	}
	return podName
}

// isBookkeeping tells a termination message that is meant for the controller, as Tekton's list of a step's results is.
func isBookkeeping(message string) bool {
	return strings.HasPrefix(message, `[{"`)
}
