package cmd

import (
	"testing"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/dispatch"
)

func loadExample(t *testing.T) *config.Config {
	t.Helper()
	t.Setenv("SLACK_TOKEN", "xoxb-1")
	t.Setenv("WEBHOOK_SECRET", "whsec_c2VjcmV0")
	t.Setenv("PAGERDUTY_KEY", "1")
	t.Setenv("TRACKER_TOKEN", "1")
	t.Setenv("TEAMS_URL", "https://teams.example.com/1")
	t.Setenv("SMTP_PASSWORD", "1")
	t.Setenv("DATABASE_URL", "postgres://db.example.com/jobs")
	t.Setenv("BILLING_TOKEN", "1")
	t.Setenv("ON_CALL_TOKEN", "2")
	cfg, _, err := dispatch.Load("../config.example.yaml", dispatch.Options{Kinds: builtInKinds()})
	must(t, err)
	return cfg
}

func TestTheExampleConfigHasASinkOfEachKind(t *testing.T) {
	if cfg := loadExample(t); len(cfg.Sinks) != len(builtInKinds()) {
		t.Errorf("it has %d sinks, want one of each kind", len(cfg.Sinks))
	}
}
