package state

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/jobherald/jobherald/config"
)

// Scope says which Jobs are reported. The nil Scope covers none.
//
// The watcher applies the selector itself, because the server reports a Job that stops matching as deleted.
type Scope struct {
	Namespaces []string        `json:"namespaces,omitempty"`
	Exclude    config.Patterns `json:"exclude,omitempty"`
	Selector   string          `json:"selector,omitempty"`

	parsed labels.Selector
}

// NewScope covers the namespaces, or all if there are none, less the patterns in exclude.
func NewScope(namespaces, exclude []string, selector string) (*Scope, error) {
	parsed, err := labels.Parse(selector)
	return &Scope{namespaces, exclude, selector, parsed}, err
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
func (s *Scope) Selects(jobLabels labels.Set) bool { return s.parsed.Matches(jobLabels) }

// Watches lists the namespaces that need a watch; "" is one watch on all.
func (s *Scope) Watches() []string {
	if len(s.Namespaces) == 0 {
		return []string{""}
	}
	return slices.DeleteFunc(slices.Clone(s.Namespaces), s.Exclude.Match)
}

// Covers reports whether a Job with this namespace and these labels is reported.
func (s *Scope) Covers(namespace string, jobLabels labels.Set) bool {
	return s != nil && (len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, namespace)) &&
		!s.Exclude.Match(namespace) && s.Selects(jobLabels)
}

// Equals reports whether both were made from the same settings.
func (s *Scope) Equals(other *Scope) bool {
	return s != nil && slices.Equal(s.Namespaces, other.Namespaces) &&
		slices.Equal(s.Exclude, other.Exclude) && s.Selector == other.Selector
}

// Sees reports whether the watch on one namespace, or on all, sees the objects of namespace.
func Sees(watch, namespace string) bool { return watch == "" || watch == namespace }
