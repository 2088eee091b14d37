package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

func loadSilence(t *testing.T, entry string) (Silence, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte("silences:\n  - "+entry), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := Options{}.Load(path, nil)
	if err != nil {
		return Silence{}, err
	}
	return cfg.Silences[0], nil
}

var backupFailed = event.New("id", event.JobFailed, time.Time{}, event.Data{
	Job:    &event.Job{Namespace: "data-eu", Name: "backup-1", Labels: map[string]string{"team": "storage"}},
	Series: &event.Series{Name: "backup"},
})

func TestAWindowLastsFromEachTimeOfItsSchedule(t *testing.T) {
	silence, err := loadSilence(t, `{schedule: "0 2 * * 6", for: 4h, timeZone: Europe/Berlin}`)
	if err != nil {
		t.Fatal(err)
	}
	const never = "0001-01-01T00:00:00Z"
	for now, want := range map[string]string{
		"2030-01-05T00:59:59Z": never,
		"2030-01-05T01:00:00Z": "2030-01-05T05:00:00Z",
		"2030-01-05T04:59:59Z": "2030-01-05T05:00:00Z",
		"2030-01-05T05:00:00Z": never,
		"2030-01-06T02:00:00Z": never,
		"2030-07-06T00:00:00Z": "2030-07-06T04:00:00Z", // summer time
	} {
		at, _ := time.Parse(time.RFC3339, now)
		if got := silence.Until(&backupFailed, at).Format(time.RFC3339); got != want {
			t.Errorf("at %s it lasts until %s, want %s", now, got, want)
		}
	}
}

func TestASilenceHoldsOnlyForWhatItMatches(t *testing.T) {
	for match, want := range map[string]bool{
		`{}`:                                 true,
		`{namespaces: [data-*]}`:             true,
		`{namespaces: [data]}`:               false,
		`{series: [back*]}`:                  true,
		`{series: [backup-1]}`:               false,
		`{selector: team=storage}`:           true,
		`{selector: team=billing}`:           false,
		`{namespaces: [a], series: backup}`:  false,
		`{expr: 'data.job.name != ""'}`:      true,
		`{expr: '1 / data.job.active == 1'}`: false,
	} {
		silence, err := loadSilence(t, `{schedule: "* * * * *", for: 1h, match: `+match+`}`)
		if err != nil {
			t.Fatal(err)
		}
		if got := !silence.Until(&backupFailed, time.Now()).IsZero(); got != want {
			t.Errorf("%s: silenced is %v, want %v", match, got, want)
		}
	}
}

func TestABadWindowIsRefusedWithItsLine(t *testing.T) {
	for entry, want := range map[string]string{
		`{for: 1h}`:                                           "silences.schedule: must say when",
		`{schedule: "0 2 * * *"}`:                             "silences.for: must say how long",
		`{schedule: "at two", for: 1h}`:                       "is not a cron schedule",
		`{schedule: "TZ=UTC", for: 1h}`:                       "put that in timeZone",
		`{schedule: "@every 1h", for: 1h}`:                    "has no fixed times",
		`{schedule: "0 0 31 2 *", for: 1h}`:                   "never comes",
		`{schedule: "@daily", for: 1h, timeZone: Berlin}`:     "is not a time zone",
		`{schedule: "@daily", for: 1h, match: {series: a/b}}`: "can match no series",
		`{schedule: "@daily", for: 1h, namespaces: [a]}`:      "namespaces",
	} {
		if _, err := loadSilence(t, entry); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), ":2:") {
			t.Errorf("%s: got %v, want line 2 and %q", entry, err, want)
		}
	}
}
