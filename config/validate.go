package config

import (
	"fmt"
	"net"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/jobherald/jobherald/watcher/event"
)

const dnsLabelAdvice = "use lower-case letters, digits and inner hyphens, 63 at most"

func isDNSLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

func (c *Config) validate(top *section) {
	names := map[string]string{"cluster": c.Cluster, "instance.name": c.Instance.Name}
	if c.Instance.Namespace != "" {
		names["instance.namespace"] = c.Instance.Namespace
	}
	for key, name := range names {
		if !isDNSLabel(name) {
			top.errorf(key, "%q is not a DNS label; %s", name, dnsLabelAdvice)
		}
	}
	_, port, err := net.SplitHostPort(c.Listen)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		top.errorf("listen", `%q is not an address; write it like ":8080" or "127.0.0.1:8080"`, c.Listen)
	}
	c.LeaderElection.validate(top.child("leaderElection"))
	c.Watch.validate(top.child("watch"))
	c.Heartbeat.validate(top.child("heartbeat"))
}

func (l LeaderElection) validate(s *section) {
	switch {
	case len(s.refused) > 0: // comparing with a default that stands in for a bad value would mislead
	case l.RetryPeriod <= 0:
		s.errorf("retryPeriod", "must be more than 0s")
	case l.LeaseDuration%time.Second != 0:
		s.errorf("leaseDuration", "must be whole seconds, which is all that a Lease holds")
	case l.LeaseDuration <= l.RenewDeadline:
		s.errorf("leaseDuration", "%s must be longer than renewDeadline (%s)", l.LeaseDuration, l.RenewDeadline)
	case l.RenewDeadline <= l.RetryPeriod*6/5:
		s.errorf("renewDeadline", "%s must be longer than 1.2 times retryPeriod (%s)", l.RenewDeadline, l.RetryPeriod)
	}
}

// A sink's name goes into metric labels and an annotation key.
var sinkName = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)

func (k *Sink) validate(s *section) {
	if k.Name == "" {
		s.errorf("name", `every sink needs one; add a line such as "name: alerts"`)
	} else if !sinkName.MatchString(k.Name) {
		s.errorf("name", `%q is not valid; use letters and digits, with "-", "_" or "." between them, 63 at most`, k.Name)
	}
	if k.RetryFor <= 0 {
		s.errorf("retryFor", "must be more than 0s")
	}
	for i, given := range k.Events {
		var err error
		if k.Events[i], err = parseEventType(given); err != nil {
			s.errorAt(s.itemLine("events", string(given)), "events", err.Error())
		}
	}
	k.Match.Namespaces.validate(s.child("match"), "namespaces", "namespace", "ci-*")
	validateSelector(s.child("match"), k.Match.Selector)
}

func parseEventType(given event.Type) (event.Type, error) {
	var names []string
	for _, known := range event.Types() {
		if known.Short() == given.Short() {
			return known, nil
		}
		names = append(names, known.Short())
	}
	// Every name starts with "job.", which would make all of them look close.
	word := strings.TrimPrefix(given.Short(), "job.")
	for _, name := range names {
		if closest(word, []string{strings.TrimPrefix(name, "job.")}) != "" {
			return given, fmt.Errorf("unknown event type %q; did you mean %q?", given, name)
		}
	}
	return given, fmt.Errorf("unknown event type %q; the types are %s", given, strings.Join(names, ", "))
}

var namePattern = regexp.MustCompile(`^[a-z0-9*?\[\]^-]+$`)

// validate takes what the patterns are for, such as "namespace", and an example of one.
func (p Patterns) validate(s *section, key, noun, example string) {
	for _, pattern := range p {
		if _, err := path.Match(pattern, ""); err != nil || !namePattern.MatchString(pattern) {
			s.errorAt(s.itemLine(key, pattern), key, fmt.Sprintf("%q can match no %s; write a name, or a pattern such as %q", pattern, noun, example))
		}
	}
}

func validateSelector(s *section, selector string) {
	if _, err := labels.Parse(selector); err != nil {
		s.errorf("selector", `%q is not a label selector; write it like "team=billing,tier!=test" (%v)`, selector, err)
	}
}
