package cmd

import (
	"testing"

	"github.com/jobherald/jobherald/sinks/dispatch"
)

func TestTheExampleConfigLoads(t *testing.T) {
	t.Setenv("SLACK_TOKEN", "xoxb-1")
	t.Setenv("WEBHOOK_SECRET", "whsec_c2VjcmV0")
	t.Setenv("PAGERDUTY_KEY", "1")
	t.Setenv("TRACKER_TOKEN", "1")
	t.Setenv("TEAMS_URL", "https://teams.example.com/1")
	t.Setenv("SMTP_PASSWORD", "1")
	t.Setenv("DATABASE_URL", "postgres://db.example.com/jobs")
	t.Setenv("BILLING_TOKEN", "1")
	cfg, _, err := dispatch.Load("../config.example.yaml", dispatch.Options{Kinds: builtInKinds()})
	if err != nil {
		t.Fatal(err)
	}
	if len(cfg.Sinks) != len(builtInKinds()) {
		t.Errorf("it has %d sinks, want one of each kind", len(cfg.Sinks))
	}
}
