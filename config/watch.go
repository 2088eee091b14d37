package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the image has no other source, and the CronJob controller does the same

	"k8s.io/apimachinery/pkg/util/validation"
)

const maxLogLines = 200

// Watch says which Jobs are reported, and what is said of them.
type Watch struct {
	// Namespaces is empty for all of them.
	Namespaces         []string `yaml:"namespaces"`
	ExcludeNamespaces  Patterns `yaml:"excludeNamespaces"`
	Selector           string   `yaml:"selector"`
	IncludeAnnotations []string `yaml:"includeAnnotations"`
	// Workloads are the kinds that are watched beside Jobs, with the presets written out.
	Workloads []Workload `yaml:"workloads"`

	StuckAfter  time.Duration `yaml:"stuckAfter"`
	MissedAfter time.Duration `yaml:"missedAfter"`
	// ExpectedDuration is 0 if only an annotation can make a Job overdue.
	ExpectedDuration time.Duration `yaml:"expectedDuration"`
	// SuccessWithin and StartWithin are the defaults for the annotations of those names, and 0 for none.
	SuccessWithin time.Duration `yaml:"successWithin"`
	StartWithin   time.Duration `yaml:"startWithin"`
	// LearnDurations has each series learn its usual duration, and reports the runs that are far from it.
	LearnDurations bool `yaml:"learnDurations"`
	// TimeZone is the control plane's, for CronJobs that name none.
	TimeZone string `yaml:"timeZone"`
	// Sidecars are the names of containers that are not a Job's work.
	Sidecars Patterns `yaml:"sidecars,flow"`

	// LogLines is 0 if no log text may leave the cluster with a cause.
	LogLines         int  `yaml:"logLines"`
	ProgressFromLogs bool `yaml:"progressFromLogs"`
}

func defaultSidecars() Patterns {
	return Patterns{
		"*sidecar*", "proxy", "*-proxy", "*sqlproxy", "envoy", "envoy-*", "consul-dataplane", "daprd", "vault-agent", "pgbouncer",
		"fluent-bit", "fluentbit", "fluentd", "filebeat", "promtail", "otc-container", "otel-*", "jaeger-agent", "datadog-agent",
	}
}

func (w *Watch) validate(s *section) {
	for _, name := range w.Namespaces {
		advice := dnsLabelAdvice
		if strings.ContainsAny(name, "*?") {
			advice = "patterns do not work here: leave the list empty to watch all, and narrow with excludeNamespaces"
		}
		if !isDNSLabel(name) {
			s.errorAt(s.itemLine("namespaces", name), "namespaces", fmt.Sprintf("%q is not a namespace; %s", name, advice))
		}
	}
	w.Namespaces = slices.Compact(slices.Sorted(slices.Values(w.Namespaces)))
	w.ExcludeNamespaces.validate(s, "excludeNamespaces", "namespace", "ci-*")
	isWatched := func(name string) bool { return !w.ExcludeNamespaces.Match(name) }
	if len(w.Namespaces) > 0 && !slices.ContainsFunc(w.Namespaces, isWatched) {
		s.errorf("excludeNamespaces", "it covers all of watch.namespaces, which leaves nothing to watch")
	}
	validateSelector(s, w.Selector)
	for _, key := range w.IncludeAnnotations {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			s.errorAt(s.itemLine("includeAnnotations", key), "includeAnnotations",
				fmt.Sprintf("%q is not an annotation key; list whole keys, such as example.com/ticket", key))
		}
	}
	w.validateRules(s)
}

func (w *Watch) validateRules(s *section) {
	for key, wait := range map[string]time.Duration{"stuckAfter": w.StuckAfter, "missedAfter": w.MissedAfter} {
		if wait <= 0 {
			s.errorf(key, "must be more than 0s; to do without its event, leave that out of a sink's events")
		}
	}
	validateTimeZone(s, w.TimeZone)
	w.Sidecars.validate(s, "sidecars", "container", "*-proxy")
	if w.LogLines < 0 || w.LogLines > maxLogLines {
		s.errorf("logLines", "must be from 0 to %d", maxLogLines)
	}
	w.TimeZone = cmp.Or(w.TimeZone, defaultTimeZone)
	if len(w.Sidecars) == 0 {
		w.Sidecars = defaultSidecars()
	}
}
