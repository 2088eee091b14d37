// Package streams keeps what a real kubelet and Job controller did with each of the test cases.
// The rules' unit tests replay these, and the stand-in for the kubelet takes its Pod statuses from them.
package streams

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/test/internal/repo"
	"github.com/jobherald/jobherald/watcher/event"
)

// Want is what must be said of a case. It is a file's first line.
type Want struct {
	// EventTypes matches the Job's events, such as "started failed".
	EventTypes string `json:"eventTypes"`
	// Summary and Hint match those of the last event that has a cause, which is a retry only if no other has one.
	Summary string `json:"summary,omitempty"`
	Hint    string `json:"hint,omitempty"`
	// Cause is that event's, without its pod, node, message and hint.
	Cause *event.Cause `json:"cause,omitempty"`
	// Result is that of the verdict.
	Result string `json:"result,omitempty"`
}

// Change is one further line. It holds one object.
type Change struct {
	At    time.Time       `json:"at"`
	Type  watch.EventType `json:"type"`
	Job   *batchv1.Job    `json:"job,omitempty"`
	Pod   *corev1.Pod     `json:"pod,omitempty"`
	Event *corev1.Event   `json:"event,omitempty"`
}

func path(name string) string { return repo.Path("test", "testdata", "streams", name+".jsonl") }

// Write replaces a case's file.
func Write(name string, want Want, changes []Change) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	err := encoder.Encode(want)
	for _, change := range changes {
		err = errors.Join(err, encoder.Encode(change))
	}
	return errors.Join(err, os.WriteFile(path(name), text.Bytes(), 0o600))
}

var timestamp = regexp.MustCompile(`"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"`)

// LastPodStatus returns how a case's Pod was left, with all of its times set to now.
func LastPodStatus(name string, now time.Time) (corev1.PodStatus, error) {
	text, err := os.ReadFile(path(name))
	if err != nil {
		return corev1.PodStatus{}, err
	}
	for _, line := range slices.Backward(bytes.Split(text, []byte("\n"))) {
		if bytes.Contains(line, []byte(`"pod":{`)) {
			var change Change
			err := json.Unmarshal(timestamp.ReplaceAll(line, []byte(`"`+now.UTC().Format(time.RFC3339)+`"`)), &change)
			return change.Pod.Status, err
		}
	}
	return corev1.PodStatus{}, errors.New("the stream " + name + " has no Pod")
}
