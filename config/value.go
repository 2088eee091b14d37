package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

var (
	variable     = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)\}|\$\{`)
	bareVariable = regexp.MustCompile(`(^| )\$[A-Z_][A-Z0-9_]*$`)
)

var errUnset = errors.New("is not set")

// expand replaces each ${VAR}. It runs on parsed values, so a variable cannot add YAML of its own.
func (d *document) expand(text string) (string, error) {
	if err := d.pod.checkVariables(text); err != nil {
		return "", err
	}
	var problem error
	expanded := variable.ReplaceAllStringFunc(text, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			problem = errors.New(`write a variable as ${NAME}, or "$${" for a plain "${"`)
			return ""
		}
		name := match[2 : len(match)-1]
		value, set := d.lookupVariable(name)
		if !set {
			problem = fmt.Errorf("the environment variable %s %w", name, errUnset)
		}
		return value
	})
	return expanded, problem
}

// ParseDuration takes Go's spelling, and Prometheus's for days and weeks. Annotations are read with it too.
func ParseDuration(text string) (time.Duration, error) {
	if duration, err := time.ParseDuration(text); err == nil {
		if duration < 0 {
			return 0, errors.New("is a negative duration; remove the minus")
		}
		return duration, nil
	}
	if duration, err := model.ParseDuration(text); err == nil {
		return time.Duration(duration), nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, errors.New("is a duration without a unit; add s, m, h or d, as in 30s")
	}
	return 0, errors.New("is not a duration; write it like 30s, 5m, 1h30m or 1d")
}

// ParseTime takes a time from a URL's query: one with its zone, a date in UTC, or a duration before now.
func ParseTime(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
		// The plus of an offset arrives as a space unless it was escaped.
		if at, err := time.Parse(layout, strings.ReplaceAll(text, " ", "+")); err == nil {
			return at, nil
		}
	}
	ago, err := ParseDuration(text)
	if err != nil {
		return time.Time{}, errors.New("is no time; write it like 2026-03-01T02:00:00Z, 2026-03-01T07:30+05:30, 2026-03-01, or 12h for so long ago")
	}
	return now.Add(-ago), nil
}
