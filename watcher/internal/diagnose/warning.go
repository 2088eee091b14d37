package diagnose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

// Warning is a Kubernetes Event that tells what no object's status does.
type Warning struct {
	// UID is the Event's, and About that of the Job, CronJob or Pod.
	UID, About, Namespace string
	Reason, Message       string
	// Container is set if the Event is about one of a Pod's.
	Container   string
	First, Last time.Time
}

const warningDevices = "FailedPrepareDynamicResources"

var usefulReasons = map[string][]string{
	"Job":     {"FailedCreate"},
	"CronJob": {"FailedCreate"},
	"Pod": {
		"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", warningDevices, "NetworkNotReady", warningPostStart,
	},
}

// FirstRecorded is when an Event first happened.
func FirstRecorded(e *corev1.Event) time.Time {
	return cmp.Or(TimeOf(&e.FirstTimestamp), TimeOf(&e.CreationTimestamp))
}

// ReadWarning cuts an Event down, and reports whether it is one of those.
func ReadWarning(e *corev1.Event) (Warning, bool) {
	if e.InvolvedObject.Kind == "Pod" && isProbeFailure(e) {
		warning := summarize(e)
		warning.About = AboutProbes(warning.About)
		return warning, true
	}
	if !slices.Contains(usefulReasons[e.InvolvedObject.Kind], e.Reason) {
		return Warning{}, false
	}
	warning := summarize(e)
	warning.Message = message(e.Message)
	if e.Reason == warningPostStart {
		warning.Message = "a postStart hook failed" // older kubelets quote the hook's command and output
	}
	return warning, true
}

// summarize leaves out the message.
func summarize(e *corev1.Event) Warning {
	first := FirstRecorded(e)
	last := TimeOf(&e.LastTimestamp)
	if e.Series != nil {
		last = TimeOf(&metav1.Time{Time: e.Series.LastObservedTime.Time})
	}
	_, container, _ := strings.Cut(strings.TrimSuffix(e.InvolvedObject.FieldPath, "}"), "{") // as in spec.containers{main}
	return Warning{
		UID: string(e.UID), About: string(e.InvolvedObject.UID), Namespace: e.Namespace, Reason: e.Reason,
		Container: scrub.Name(container), First: first, Last: cmp.Or(last, first),
	}
}
