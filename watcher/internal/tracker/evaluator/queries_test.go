package evaluator_test

import (
	"strings"
	"testing"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/sim"
	"github.com/jobherald/jobherald/watcher/internal/workload"
)

func TestABadMuteIsListedBeforeTheCronJobRuns(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	for value, want := range map[string]int{"2030-01-31": 0, "2h": 1} {
		if got, _ := l.CronJobProblems(string(l.NewCronJob(value, "@daily", sim.WithAnnotation("mute-until", value)).UID)); len(got) != want {
			t.Errorf("mute-until: %s has the problems %v", value, got)
		}
	}
}

func TestBadPromisesAreListed(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	for value, want := range map[string]int{"26h": 0, "0s": 0, "daily": 1} {
		if got, _ := l.CronJobProblems(string(l.NewCronJob(value, "@daily", sim.WithAnnotation("success-within", value)).UID)); len(got) != want {
			t.Errorf("success-within: %s has the problems %v", value, got)
		}
	}
	for key, value := range map[string]string{"series": "a b", "start-within": "10", "min-duration": "-1m", "success-within": "26h"} {
		if got := l.JobProblems(workload.FromJob(sim.NewJob("a", sim.Annotated(key, value)), nil)); len(got) != 1 || !strings.Contains(got[0].Problem, key) {
			t.Errorf("%s: %s has the problems %v", key, value, got)
		}
	}
}

func TestAMisspeltAnnotationIsPointedOut(t *testing.T) {
	l := sim.NewLeader(t, config.Watch{}, sim.Epoch)
	if bad := l.JobProblems(workload.FromJob(l.Start("a", sim.Annotated("stuck-afer", "1s")), nil)); len(bad) != 1 || bad[0].Value != "jobherald/stuck-afer" {
		t.Errorf("got %v", bad)
	}
}
