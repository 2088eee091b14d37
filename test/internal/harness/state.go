package harness

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/test/internal/await"
)

// StateSelector selects the Secrets that hold the saved state.
const StateSelector = "jobherald/instance=jobherald"

// Status is the part of `jobherald status -o json` that tests look at.
type Status struct {
	Leader         string
	UnfinishedJobs int
	Sinks          []dispatch.Status
}

// Sink returns the named sink's part. For an unknown name, Pending is -1.
func (r Status) Sink(name string) dispatch.Status {
	for _, sink := range r.Sinks {
		if sink.Name == name {
			return sink
		}
	}
	return dispatch.Status{Pending: -1}
}

// Status reads the saved state with `jobherald status`.
func (e *Env) Status() (report Status) {
	e.Helper()
	got := e.ExecAsAdmin("status", "-o", "json")
	if got.Code != 0 {
		e.Fatalf("status: exit code %d: %s", got.Code, got.Stderr)
	}
	e.Must(json.Unmarshal([]byte(got.Stdout), &report))
	return report
}

// AwaitSaved waits until the saved state is as holds wants it.
func (e *Env) AwaitSaved(holds func(Status) bool) {
	e.Helper()
	e.Until("the saved state", func() error {
		report := e.Status()
		return await.That(holds(report), "it is %+v", report)
	})
}

// SavedState returns the instance's Secrets, the head first.
func (e *Env) SavedState() []corev1.Secret {
	e.Helper()
	list, err := e.Cluster.CoreV1().Secrets(e.Account.Namespace).List(e.Context(), metav1.ListOptions{LabelSelector: StateSelector})
	e.Must(err)
	return list.Items
}

// ReplaceState deletes the instance's Secrets, and creates these.
func (e *Env) ReplaceState(state []corev1.Secret) {
	e.Helper()
	secrets := e.Cluster.CoreV1().Secrets(e.Account.Namespace)
	e.Must(secrets.DeleteCollection(e.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: StateSelector}))
	for _, secret := range state {
		secret.ObjectMeta = metav1.ObjectMeta{Name: secret.Name, Labels: secret.Labels}
		_, err := secrets.Create(e.Context(), &secret, metav1.CreateOptions{})
		e.Must(err)
	}
}

// FreezeLeader has the Lease show a leader for the rest of the test, with no process that could repair the state.
func (e *Env) FreezeLeader() {
	e.Helper()
	patch := fmt.Sprintf(`{"spec": {"holderIdentity": "frozen", "leaseDurationSeconds": 3600, "renewTime": %q}}`, time.Now().Format(metav1.RFC3339Micro))
	_, err := e.Cluster.CoordinationV1().Leases(e.Account.Namespace).Patch(e.Context(), "jobherald", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	e.Must(err)
}

// SavedText returns all of the saved state, unpacked.
func (e *Env) SavedText() string {
	var text bytes.Buffer
	for _, secret := range e.SavedState() {
		for _, value := range secret.Data {
			if unzipper, err := gzip.NewReader(bytes.NewReader(value)); err == nil {
				value, err = io.ReadAll(unzipper)
				e.Must(err)
			}
			text.Write(value)
		}
	}
	return text.String()
}
