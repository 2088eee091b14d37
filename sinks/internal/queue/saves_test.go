package queue

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/alert"
)

// An update can open an incident too, as PagerDuty's second one after an acknowledgement.
func TestOnlyWhatMayOpenOrEndAnIncidentWaitsForItsSave(t *testing.T) {
	for action, wantsWait := range map[alert.Action]bool{
		alert.Open: true, alert.Update: true, alert.Resolve: true, alert.Expire: true, alert.Inform: false, alert.Comment: false, alert.Acknowledge: false,
	} {
		synctest.Test(t, func(t *testing.T) {
			var saves Saves
			queuedAt := time.Now()
			saves.Note(queuedAt)
			time.AfterFunc(time.Second, func() { saves.Note(time.Now()) })
			saves.await(t.Context(), []*SavedEvent{{QueuedAt: queuedAt, Alert: &alert.Notification{Action: action}}})
			if waited := time.Since(queuedAt); (waited == time.Second) != wantsWait {
				t.Errorf("%s has waited %s for a save that took a second", action, waited)
			}
		})
	}
}
