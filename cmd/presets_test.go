package cmd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/config"
)

func TestTheChartsListOfPresetsIsCurrent(t *testing.T) {
	var text strings.Builder
	text.WriteString("# Written by `make manifest`, from config/presets.\n")
	for _, name := range config.Presets() {
		described, err := config.Preset(name)
		must(t, err)
		fmt.Fprintf(&text, "%s:\n", name)
		for _, w := range described {
			types := []config.ObjectType{w.Type()}
			if w.Schedule != nil {
				types = append(types, w.ScheduleType())
			}
			for _, one := range types {
				fmt.Fprintf(&text, "  - {apiVersion: %s, resource: %s}\n", one.GroupVersion(), one.Resource)
			}
		}
	}
	wantCurrent(t, "../deploy/helm/jobherald/files/presets.yaml", text.String())
}
