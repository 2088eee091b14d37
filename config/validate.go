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

	"github.com/jobherald/jobherald/config/schedule"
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
	validateAddress(top, c.Listen, "8080")
	c.LeaderElection.validate(top.child("leaderElection"))
	c.Watch.validate(top.child("watch"))
	c.Heartbeat.validate(top.child("heartbeat"))
}

func validateAddress(s *section, address, usualPort string) (isValid bool) {
	_, port, err := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil {
		s.errorf("listen", `%q is not an address; write it like ":%s" or "127.0.0.1:%[2]s"`, address, usualPort)
		return false
	}
	return true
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
	if k.Alerts != nil {
		k.Alerts.validate(s.child("alerts"))
	}
	for i, given := range k.Events {
		var err error
		k.Events[i], err = ParseEventType(given)
		if err != nil {
			s.errorAt(s.itemLine("events", string(given)), "events", err.Error())
		}
	}
	k.Match.Namespaces.validate(s.child("match"), "namespaces", "namespace", "ci-*")
	validateSelector(s.child("match"), k.Match.Selector)
}

// ParseEventType takes a type as a file spells it, such as "job.failed". Its error names the likely one.
func ParseEventType(given event.Type) (event.Type, error) {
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
	p.validateBy(namePattern, s, key, noun, example)
}

func (p Patterns) validateBy(shape *regexp.Regexp, s *section, key, noun, example string) {
	for _, pattern := range p {
		if _, err := path.Match(pattern, ""); err != nil || !shape.MatchString(pattern) {
			s.errorAt(s.itemLine(key, pattern), key, fmt.Sprintf("%q can match no %s; write a name, or a pattern such as %q", pattern, noun, example))
		}
	}
}

func validateSelector(s *section, selector string) {
	if _, err := labels.Parse(selector); err != nil {
		s.errorf("selector", `%q is not a label selector; write it like "team=billing,tier!=test" (%v)`, selector, err)
	}
}

func validateTimeZone(s *section, zone string) (isValid bool) {
	// "Local" would be this process's zone, which says nothing of the cluster's.
	if _, err := time.LoadLocation(zone); err != nil || zone == "Local" {
		s.errorf("timeZone", "%q is not a time zone; write it like UTC or Europe/Berlin", zone)
		return false
	}
	return true
}

// parseSchedule takes the section's keys "schedule" and "timeZone".
func parseSchedule(s *section, spec, zone string) schedule.Schedule {
	if !validateTimeZone(s, zone) {
		return schedule.Schedule{}
	}
	times, err := schedule.Parse(spec, zone)
	switch {
	case strings.HasPrefix(spec, "@every"):
		s.errorf("schedule", `@every has no fixed times; write it like "0 */6 * * *"`)
	case strings.Contains(spec, "TZ"):
		s.errorf("schedule", "must not name a time zone; put that in timeZone")
	case err != nil:
		s.errorf("schedule", `%q is not a cron schedule; write it like "0 2 * * 6" (%v)`, spec, err)
	case times.Next(time.Time{}, time.Now()).IsZero():
		s.errorf("schedule", "%q never comes", spec)
	}
	return times
}
