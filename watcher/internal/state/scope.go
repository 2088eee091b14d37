package state

import (
	"cmp"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

// Scope says which Jobs are reported. The nil Scope covers none.
//
// The watcher applies the selector itself, because the server reports a Job that stops matching as deleted.
type Scope struct {
	Namespaces []string        `json:"namespaces,omitempty"`
	Exclude    config.Patterns `json:"exclude,omitempty"`
	Selector   string          `json:"selector,omitempty"`
	// Kinds are those that are watched beside Jobs.
	Kinds []Kind `json:"kinds,omitempty"`

	parsed labels.Selector
}

// NewScope covers the namespaces, or all if there are none, less the patterns in exclude.
func NewScope(namespaces, exclude []string, selector string, workloads ...config.Workload) (*Scope, error) {
	parsed, err := labels.Parse(selector)
	scope := &Scope{Namespaces: namespaces, Exclude: exclude, Selector: selector, parsed: parsed}
	for i := range workloads {
		w := &workloads[i]
		scope.Kinds = append(scope.Kinds, Kind{Name: w.Type().String(), Schedule: cmp.Or(w.Schedule, &config.WorkloadSchedule{}).Kind, HasPods: w.Pods != nil, Digest: w.Digest()})
	}
	return scope, err
}

// Kind finds one by its name. Jobs are always watched, and have CronJobs.
func (s *Scope) Kind(name string) (kind Kind, isWatched bool) {
	if i := slices.IndexFunc(s.Kinds, func(k Kind) bool { return k.Name == name }); i >= 0 {
		return s.Kinds[i], true
	}
	return Kind{Schedule: string(event.SeriesCronJob)}, name == ""
}

// IsSchedule reports whether series of this kind are a schedule's own.
func (s *Scope) IsSchedule(kind event.SeriesKind) bool {
	return kind == event.SeriesCronJob || slices.ContainsFunc(s.Kinds, func(k Kind) bool { return k.Schedule == string(kind) })
}

// UnmarshalJSON also parses the selector.
func (s *Scope) UnmarshalJSON(data []byte) error {
	type plain Scope
	err := json.Unmarshal(data, (*plain)(s))
	if err == nil {
		s.parsed, err = labels.Parse(s.Selector)
	}
	return err
}

// Selects reports whether the selector matches a Job's labels.
func (s *Scope) Selects(jobLabels Labels) bool { return s.parsed.Matches(jobLabels) }

// Watches lists the namespaces that need a watch; "" is one watch on all.
func (s *Scope) Watches() []string {
	if len(s.Namespaces) == 0 {
		return []string{""}
	}
	return slices.DeleteFunc(slices.Clone(s.Namespaces), s.Exclude.Match)
}

// Covers reports whether a Job with this namespace and these labels is reported.
func (s *Scope) Covers(namespace string, jobLabels Labels) bool {
	return s != nil && (len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, namespace)) &&
		!s.Exclude.Match(namespace) && s.Selects(jobLabels)
}

// Equals reports whether both cover the same runs of any one kind.
func (s *Scope) Equals(other *Scope) bool {
	return s != nil && slices.Equal(s.Namespaces, other.Namespaces) &&
		slices.Equal(s.Exclude, other.Exclude) && s.Selector == other.Selector
}
