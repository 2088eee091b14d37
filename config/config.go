// Package config reads and validates jobherald's configuration file.
//
// It knows no sink's settings. They stay in a [Block], which the sink's kind decodes.
package config

import (
	"path"
	"slices"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Config is the whole file, with defaults filled in. Encoded as YAML, it masks its secrets.
type Config struct {
	Cluster        string         `yaml:"cluster"`
	Listen         string         `yaml:"listen"`
	Instance       Instance       `yaml:"instance"`
	LeaderElection LeaderElection `yaml:"leaderElection"`
	Watch          Watch          `yaml:"watch"`
	Heartbeat      Heartbeat      `yaml:"heartbeat"`
	// Pprof serves Go's profiles beside the metrics.
	Pprof    bool      `yaml:"pprof"`
	Silences []Silence `yaml:"silences,omitempty"`
	Sinks    []Sink    `yaml:"sinks"`
	// API is nil if nothing is served.
	API *API `yaml:"api,omitempty"`
}

// Instance names the Lease and the saved state, which replicas share.
type Instance struct {
	// Namespace is empty for the daemon's own.
	Namespace string `yaml:"namespace"`
	Name      string `yaml:"name"`
}

// LeaderElection holds the Lease's timings.
type LeaderElection struct {
	LeaseDuration time.Duration `yaml:"leaseDuration"`
	RenewDeadline time.Duration `yaml:"renewDeadline"`
	RetryPeriod   time.Duration `yaml:"retryPeriod"`
}

// Sink is one destination.
type Sink struct {
	Name string `yaml:"name"`
	// Events is empty for the kind's default.
	Events   []event.Type  `yaml:"events"`
	Match    Match         `yaml:"match,omitempty"`
	RetryFor time.Duration `yaml:"retryFor"`
	// Alerts is nil for a sink that gets every event. The function in [Kinds] may set it, or refuse the key by clearing it.
	Alerts *Alerts `yaml:"alerts,omitempty"`
	// Report is nil for a sink that gets none. The function in [Kinds] may refuse the key by clearing it.
	Report *Report `yaml:"report,omitempty"`
	// Block holds the settings under the key that names the sink's kind.
	Block *Block `yaml:"-"`
}

// Match narrows a sink to some Jobs. All that is given must hold.
type Match struct {
	Namespaces Patterns `yaml:"namespaces,omitempty"`
	Selector   string   `yaml:"selector,omitempty"`
	Expr       Expr     `yaml:"expr,omitempty"`
}

// Patterns are names of namespaces or containers, each whole or a pattern such as "ci-*".
type Patterns []string

// Match reports whether any of them covers the name.
func (p Patterns) Match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // Load refuses a malformed one
		return matches
	})
}

// Malformed returns the first that is no pattern, or "".
func (p Patterns) Malformed() string {
	for _, pattern := range p {
		if _, err := path.Match(pattern, ""); err != nil {
			return pattern
		}
	}
	return ""
}

const (
	defaultRetryFor = 24 * time.Hour
	defaultSinkKind = "console"
	defaultTimeZone = "UTC"
)

// Defaults is the config of a command that reads no file. It has no sinks.
func Defaults() *Config {
	return &Config{
		Cluster:  "default",
		Listen:   ":8080",
		Instance: Instance{Name: "jobherald"},
		LeaderElection: LeaderElection{
			LeaseDuration: 15 * time.Second,
			RenewDeadline: 10 * time.Second,
			RetryPeriod:   time.Second,
		},
		Watch:     Watch{StuckAfter: 5 * time.Minute, MissedAfter: 5 * time.Minute, TimeZone: defaultTimeZone, Sidecars: defaultSidecars()},
		Heartbeat: Heartbeat{Interval: time.Minute},
	}
}

// MarshalYAML shows the sink as the file would spell it.
func (s Sink) MarshalYAML() (any, error) {
	type plain Sink
	shown := struct {
		Sink plain             `yaml:",inline"`
		Kind map[string]*Block `yaml:",inline"`
	}{plain(s), map[string]*Block{s.Block.kind: s.Block}}
	shown.Sink.Events = nil
	for _, eventType := range s.Events {
		shown.Sink.Events = append(shown.Sink.Events, event.Type(eventType.Short()))
	}
	return shown, nil
}

// Flags are those by which a command finds the instance, each after a space.
func (i Instance) Flags() (flags string) {
	if i.Namespace != "" {
		flags += " -n " + i.Namespace
	}
	if i.Name != "" && i.Name != Defaults().Instance.Name {
		flags += " --instance " + i.Name
	}
	return flags
}
