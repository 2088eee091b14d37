package diagnose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Warning is a Kubernetes Event that tells what no object's status does.
type Warning struct {
	// UID is the Event's, and About that of the Job, CronJob or Pod.
	UID, About, Namespace string
	Reason, Message       string
	First, Last           time.Time
}

var tellingReasons = map[string][]string{
	"Job":     {"FailedCreate"},
	"CronJob": {"FailedCreate"},
	"Pod":     {"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "FailedPrepareDynamicResources", "NetworkNotReady"},
}

// ReadWarning cuts an Event down, and reports whether it is one of those.
func ReadWarning(e *corev1.Event) (Warning, bool) {
	if !slices.Contains(tellingReasons[e.InvolvedObject.Kind], e.Reason) {
		return Warning{}, false
	}
	first := cmp.Or(TimeOf(&e.FirstTimestamp), TimeOf(&e.CreationTimestamp))
	last := TimeOf(&e.LastTimestamp)
	if e.Series != nil {
		last = TimeOf(&metav1.Time{Time: e.Series.LastObservedTime.Time})
	}
	return Warning{
		UID: string(e.UID), About: string(e.InvolvedObject.UID), Namespace: e.Namespace, Reason: e.Reason,
		Message: message(strings.TrimPrefix(e.Message, "(combined from similar events): ")), First: first, Last: cmp.Or(last, first),
	}, true
}
