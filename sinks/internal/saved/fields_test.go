package saved

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/notify"
	"github.com/jobherald/jobherald/sinks/internal/report"
)

// These have every field, so that one which is renamed or dropped without a migration fails the test. Only add to them.
const (
	savedEntry = `{"openID":"1","opened":7,"cluster":"prod","key":"prod/ns/a","severity":"error","audience":"#a","labels":"{}","at":1900000000000,
		"told":[{"type":"jobherald.job.failed","began":7,"revision":8,"at":1900000000000}],
		"silencedUntil":1900000000000,"acknowledged":true,"flapping":true,"sharesKey":true,"inStorm":true}`
	savedNotification = `{"action":"open","id":"1","at":AT,"key":"prod/ns/Job/a","kind":"Job","openID":"1","since":AT,"severity":"error","roseFrom":"warning",
		"was":"failed","flapping":{"failures":2,"runs":3,"persists":true},"wasSilenced":true,"found":true,
		"acknowledged":{"by":"ada","at":AT,"comment":"looking"},"silenced":{"by":"config","until":AT},"minor":true,"audience":"#a",
		"alertID":"q4zt7m2cxa","labels":"{}","report":{"team":["data-*"],"summary":"1 run succeeded","sections":[{"heading":"Silenced","total":2,
		"lines":[{"series":{"namespace":"ns","kind":"Job","name":"a"},"text":"ns/a","runbook":"https://wiki.example.com"}]}]}}`
	savedTally = `{"runs":{"succeeded":1,"failed":2,"aborted":3,"unknown":4},"failures":2,"slow":1,"missed":1,"slowRun":"u","was":"failing","cause":"Error","recovered":true}`
)

func TestEverySavedValueSurvivesALoad(t *testing.T) {
	wantKept[notify.Entry](t, savedEntry)
	wantKept[alert.Notification](t, savedNotification)
	wantKept[report.Tally](t, savedTally)
}

func wantKept[T notify.Entry | alert.Notification | report.Tally](t *testing.T, saved string) {
	t.Helper()
	saved = strings.NewReplacer("AT", `"2030-01-31T02:00:00Z"`, "\n", "", "\t", "").Replace(saved)
	var loaded T
	must(t, json.Unmarshal([]byte(saved), &loaded))
	if kept, err := json.Marshal(loaded); err != nil || string(kept) != saved {
		t.Errorf("saved as %s\nbecame   %s (%v)", saved, kept, err)
	}
	for field, value := range reflect.ValueOf(loaded).Fields() {
		if value.IsZero() {
			t.Errorf("the sample of %T lacks %s", loaded, field.Name)
		}
	}
}
