// Package silences keeps an instance's silences, acknowledgements and resolves in a ConfigMap beside its Lease, so that RBAC guards them.
//
// It may import config, event, daemon, status and feed.
package silences

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

// Silence is one value of the ConfigMap, under its ID. Every later release must read it.
type Silence struct {
	ID string `json:"id,omitempty"`
	// Namespace and Series are names or patterns. An empty Series covers all.
	Namespace string `json:"namespace"`
	Series    string `json:"series,omitempty"`
	// Kind is that of the series. An empty one covers all kinds.
	Kind      event.SeriesKind `json:"kind,omitempty"`
	Selector  string           `json:"selector,omitempty"`
	By        string           `json:"by,omitempty"`
	Comment   string           `json:"comment,omitempty"`
	CreatedAt time.Time        `json:"createdAt,omitzero"`
	EndsAt    time.Time        `json:"endsAt"`
}

var namespacePattern = regexp.MustCompile(`^[a-z0-9*?\[\]^-]+$`)

func validateTarget(namespace, series string) error {
	_, namespaceErr := path.Match(namespace, "")
	_, seriesErr := path.Match(series, "")
	switch {
	case namespaceErr != nil || !namespacePattern.MatchString(namespace):
		return fmt.Errorf(`%q can match no namespace; write a name, or a pattern such as "data-*"`, namespace)
	case seriesErr != nil || strings.Contains(series, "/"):
		return fmt.Errorf(`%q can match no series; write a name, or a pattern such as "backup-*"`, series)
	}
	return nil
}

// Validate refuses a silence that could match nothing, or is too large to keep.
func (s Silence) Validate() error {
	if err := validateTarget(s.Namespace, s.Series); err != nil {
		return err
	}
	_, selectorErr := labels.Parse(s.Selector)
	encoded, encodeErr := json.Marshal(s)
	switch {
	case selectorErr != nil:
		return fmt.Errorf(`%q is not a label selector; write it like "team=billing" (%w)`, s.Selector, selectorErr)
	case s.EndsAt.IsZero() || encodeErr != nil:
		return errors.New("it needs a time at which it ends")
	case len(encoded) > maxEntryBytes:
		return fmt.Errorf("it takes more than %d bytes; shorten the comment", maxEntryBytes)
	}
	return nil
}

// Target is "namespace/series", as `silence add` takes it.
func (s Silence) Target() string { return strings.TrimSuffix(s.Namespace+"/"+s.Series, "/") }

// A CronJob names each run for the minute at which it is due, counted from 1970.
var runName = regexp.MustCompile(`^(.+)-(\d{8})$`)

// SetTarget takes "namespace" or "namespace/series", once CreatedAt is set. It refuses what would silence far more or less than was meant.
func (s *Silence) SetTarget(target string) error {
	s.Namespace, s.Series, _ = strings.Cut(target, "/")
	if strings.HasSuffix(target, "/") { // as a script's variable that is empty leaves it
		return fmt.Errorf("%q lacks the series; for the whole namespace, leave out the slash", target)
	}
	if parts := runName.FindStringSubmatch(s.Series); parts != nil {
		minute, _ := strconv.ParseInt(parts[2], 10, 64)
		if s.CreatedAt.Sub(time.Unix(60*minute, 0)).Abs() < 366*24*time.Hour {
			return fmt.Errorf("%q is the name of one run of a CronJob; name its series, as in %q", s.Series, s.Namespace+"/"+parts[1])
		}
	}
	return nil
}

// Describe says what is silenced, so that a series that was given in place of a namespace is noticed.
func (s Silence) Describe() string {
	text := "Namespace " + s.Namespace
	if s.Series != "" {
		text = "Series " + s.Target()
	}
	if s.Selector != "" {
		text += " (Jobs with " + s.Selector + ")"
	}
	return text
}

// InForce returns the config's windows, and then the silences that were added.
func InForce(windows []config.Silence, added []Silence) []config.Silence {
	all := slices.Clone(windows)
	for _, s := range added {
		all = append(all, config.Silence{Match: s.match(), EndsAt: s.EndsAt, ID: s.ID, Target: s.Target(), By: s.By, CreatedAt: s.CreatedAt, Comment: s.Comment})
	}
	return all
}

func (s Silence) match() config.SilenceMatch {
	return config.SilenceMatch{Namespaces: config.Patterns{s.Namespace}, Series: config.Patterns{cmp.Or(s.Series, "*")}, Kind: s.Kind, Selector: s.Selector}
}
