package cmd

import (
	"testing"

	"github.com/jobherald/jobherald/sinks"
)

func TestTheExampleConfigLoads(t *testing.T) {
	t.Setenv("SLACK_TOKEN", "xoxb-1")
	t.Setenv("WEBHOOK_SECRET", "whsec_c2VjcmV0")
	t.Setenv("TRACKER_TOKEN", "1")
	cfg, _, err := sinks.Load("../config.example.yaml", sinks.Options{Kinds: builtInKinds()})
	if err != nil {
		t.Fatal(err)
	}
	if len(cfg.Sinks) != len(builtInKinds()) {
		t.Errorf("it has %d sinks, want one of each kind", len(cfg.Sinks))
	}
}
