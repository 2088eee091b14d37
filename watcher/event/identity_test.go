package event_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// createdAt is 1798699512 in Unix time.
var createdAt = time.Date(2026, 12, 31, 6, 45, 12, 0, time.UTC)

func wantSeries(t *testing.T, source event.SeriesSource, want string) {
	t.Helper()
	kind, name := source.Identify()
	if got := fmt.Sprint(kind, " ", name); got != want {
		t.Errorf("%s%s: got %s, want %s", source.GenerateName, source.Name, got, want)
	}
}

func TestTheTimeOfAJobsCreationIsLeftOutOfItsSeries(t *testing.T) {
	for name, want := range map[string]string{
		"export-1798699510":              "export",
		"export-1798699510123":           "export",
		"export-1798699510123456789":     "export",
		"export-20261231":                "export",
		"export20261231":                 "export",
		"export-2026-12-31":              "export",
		"export.2026.12.31":              "export",
		"export-2026123106":              "export",
		"export-202612310640":            "export",
		"export-20261231-0645":           "export",
		"export-20261231064510":          "export",
		"export-20261231064510123":       "export",
		"export-20261231t064510z":        "export",
		"export-2026-12-31-06-45-10":     "export",
		"export-20261230-224510":         "export", // in California
		"export-20261231-121510":         "export", // in India
		"20261231-export":                "export",
		"export-1798699510-eu":           "export-eu",
		"shard-1-1798699510":             "shard-1",
		"shard-2-1798699510":             "shard-2",
		"export-20261231-06":             "export-06",
		"export-20261230-1798699510":     "export-20261230",
		"export-20261231-1798699510":     "export-20261231",
		"export-20261231-044500":         "export-044500", // two periods of a backfill
		"export-20261231-054500":         "export-054500",
		"bill-4400123456-20261231064510": "bill-4400123456",
	} {
		wantSeries(t, event.SeriesSource{Name: name, CreatedAt: createdAt.In(time.FixedZone("", -8*3600))}, "Generated "+want)
	}
}

func TestOtherNumbersKeepJobsApart(t *testing.T) {
	for _, name := range []string{
		"shard-1", "migrate-42", "migrate-7f9c2ab", "migrate-x7k2p", "backup-29978325",
		"export-20261230", "export-20261229", "export-2026-12-30", "export-20270101", "export-202612", "export-2026123105", "export-202612310545",
		"export-20261230-064510", "export-20261230-223010", "export-20261331064510",
		"export-1798695912", "bill-4400123456", "bill-17986995101", "bill-91798699510", "bill-120261231", "bill-202612319",
		"1798699510", "20261231-064510",
	} {
		wantSeries(t, event.SeriesSource{Name: name, CreatedAt: createdAt}, "Job "+name)
	}
	wantSeries(t, event.SeriesSource{Name: "export-00010101"}, "Job export-00010101")
}

func TestGeneratedJobsOfDifferentOwnersAreApart(t *testing.T) {
	owner := func(kind, name string) *event.Owner {
		return &event.Owner{APIVersion: "example.com/v1", Kind: kind, Name: name}
	}
	for want, source := range map[string]event.SeriesSource{
		"Generated sync":                     {Name: "sync-x7k2p", GenerateName: "sync-"},
		"Generated sync-2":                   {Name: "sync-2-x7k2p", GenerateName: "sync-2-"},
		"Generated dump":                     {Name: "dump-1798699510-x7k2p", GenerateName: "dump-1798699510-"},
		"Generated sync.backup.db":           {Name: "sync-x7k2p", GenerateName: "sync-", Owner: owner("Backup", "db")},
		"Generated sync.backup.mail":         {Name: "sync-x7k2p", GenerateName: "sync-", Owner: owner("Backup", "mail")},
		"Generated sync.restore.db":          {Name: "sync-x7k2p", GenerateName: "sync-", Owner: owner("Restore", "db")},
		"Generated upkeep.repository.vault":  {Name: "upkeep-1798699510", Owner: owner("Repository", "vault")},
		"Generated nightly-0.backup.nightly": {Name: "nightly-20261231064500-0", Owner: owner("Backup", "nightly-20261231064500")},
		"Job sync":                           {Name: "sync", Owner: owner("Backup", "db")},
	} {
		source.CreatedAt = createdAt
		wantSeries(t, source, want)
	}
}

func TestAHooksRevisionIsLeftOutOfItsSeries(t *testing.T) {
	hook := func(name, generateName string) event.SeriesSource {
		return event.SeriesSource{Name: name, GenerateName: generateName, CreatedAt: createdAt, IsHook: true}
	}
	for name, want := range map[string]string{
		"migrate-7":                          "migrate",
		"migrate-42":                         "migrate",
		"migrate-rev3":                       "migrate",
		"migrate-7f9c2ab":                    "migrate",
		"migrate-v1.12.3":                    "migrate",
		"migrate-20261231064510":             "migrate",
		"migrate-7f9c2ab-presync-1798690000": "migrate",
		"migrate--postsync-1798690000":       "migrate",
		"init-db-1-42":                       "init-db-1",
		"init-db-12-20261231064510":          "init-db-12",
	} {
		wantSeries(t, hook(name, ""), "Hook "+want)
	}
	wantSeries(t, hook("migrate-42-x7k2p", "migrate-42-"), "Hook migrate")
	for _, name := range []string{
		"shard-1", "init-step-2", "init-db-01", "init-shard-12", "migrate-pr-42", "pr-42-migrate", "migrate-v2", "migrate-pg15",
		"seed-4400123456", "seed-20261229", "restore-defaced", "42",
	} {
		wantSeries(t, hook(name, ""), "Hook "+name)
	}
}
