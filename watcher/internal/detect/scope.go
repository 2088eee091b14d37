package detect

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/jobherald/jobherald/config"
)

// Scope says which Jobs are reported. The nil Scope covers none.
//
// The selector is applied here, because the server reports a Job that stops matching as deleted.
type Scope struct {
	spec     scopeSpec
	selector labels.Selector
}

type scopeSpec struct {
	Namespaces []string        `json:"namespaces,omitempty"`
	Exclude    config.Patterns `json:"exclude,omitempty"`
	Selector   string          `json:"selector,omitempty"`
}

// NewScope covers the namespaces, or all if there are none, less the patterns in exclude.
func NewScope(namespaces, exclude []string, selector string) (*Scope, error) {
	parsed, err := labels.Parse(selector)
	return &Scope{scopeSpec{namespaces, exclude, selector}, parsed}, err
}

// MarshalJSON gives the scope's saved form.
func (s *Scope) MarshalJSON() ([]byte, error) { return json.Marshal(s.spec) }

// UnmarshalJSON reads the scope's saved form.
func (s *Scope) UnmarshalJSON(data []byte) (err error) {
	if err = json.Unmarshal(data, &s.spec); err == nil {
		s.selector, err = labels.Parse(s.spec.Selector)
	}
	return err
}

// Watches lists the namespaces that need a watch; "" is one watch on all.
func (s *Scope) Watches() []string {
	if len(s.spec.Namespaces) == 0 {
		return []string{""}
	}
	return slices.DeleteFunc(slices.Clone(s.spec.Namespaces), s.spec.Exclude.Match)
}

func (s *Scope) covers(namespace string, jobLabels labels.Set) bool {
	return s != nil && (len(s.spec.Namespaces) == 0 || slices.Contains(s.spec.Namespaces, namespace)) &&
		!s.spec.Exclude.Match(namespace) && s.selector.Matches(jobLabels)
}

func (s *Scope) equals(other *Scope) bool {
	return s != nil && slices.Equal(s.spec.Namespaces, other.spec.Namespaces) &&
		slices.Equal(s.spec.Exclude, other.spec.Exclude) && s.spec.Selector == other.spec.Selector
}

// EarlierScope keeps history silent: what happened to a Job before it came into scope is not news.
// A first start is the case in which the earlier scope is nil.
type EarlierScope struct {
	Scope *Scope `json:"scope"`
	// Until is the server's version when the scope changed. It is empty until the server has been asked.
	Until string `json:"until,omitempty"`
}

func (e EarlierScope) isPassed(version string) bool {
	return e.Until != "" && !isAfter(e.Until, version)
}

// HasPast reports whether the watch goes on from an earlier one, so that a list is a recovery.
func (c Cursor) HasPast() bool {
	return (c.Version != "" || len(c.Earlier) > 0) && !slices.ContainsFunc(c.Earlier, func(e EarlierScope) bool { return e.Scope == nil })
}

func (c Cursor) wasOutOfScope(job *Job) bool {
	return slices.ContainsFunc(c.Earlier, func(e EarlierScope) bool {
		return (e.Until == "" || !isAfter(job.Version, e.Until)) && !e.Scope.covers(job.Namespace, job.Labels)
	})
}

func isAfter(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order > 0
}

// rescope puts scope in force. What it adds starts from a silent baseline, and what it no longer watches is forgotten.
func (k *Known) rescope(scope *Scope) {
	before := *k
	*k = k.Clone() // which also makes the maps that a first start lacks
	k.Scope, k.Cursors = scope, map[string]Cursor{}
	for _, namespace := range scope.Watches() {
		k.Cursors[namespace] = before.cursorFor(namespace, scope)
	}
	unwatched := func(namespace string) bool {
		_, own := k.Cursors[namespace]
		_, all := k.Cursors[""]
		return !own && !all
	}
	maps.DeleteFunc(k.Roster, func(_ string, e *Entry) bool { return unwatched(e.Job.Namespace) })
	maps.DeleteFunc(k.Work, func(_ string, w *Work) bool { return unwatched(w.Namespace) })
	maps.DeleteFunc(k.Finished, func(_ string, f Finished) bool { return unwatched(f.Namespace) })
	maps.DeleteFunc(k.CronJobs, func(_ string, c CronJob) bool { return unwatched(c.Namespace) })
}

func (k *Known) cursorFor(namespace string, scope *Scope) Cursor {
	cursor, found := k.Cursors[namespace]
	if !found {
		cursor, found = k.Cursors[""] // versions are cluster-wide, so a narrower watch can resume from it
	}
	switch {
	case found && k.Scope.equals(scope):
		return cursor
	case found:
		cursor.Earlier = append(slices.Clone(cursor.Earlier), EarlierScope{Scope: k.Scope})
		return cursor
	case namespace == "":
		return k.mergedCursor()
	}
	return Cursor{Earlier: []EarlierScope{{}}}
}

// mergedCursor replaces the watches on single namespaces. They stopped at different versions, so it starts with a list.
func (k *Known) mergedCursor() Cursor {
	var merged Cursor
	var listed []string
	for namespace, cursor := range k.Cursors {
		if cursor.Version != "" {
			listed = append(listed, namespace)
			merged.Newest = later(merged.Newest, cursor.Newest)
		}
	}
	merged.Earlier = []EarlierScope{{}}
	if len(listed) > 0 && k.Scope != nil {
		earlier := *k.Scope
		earlier.spec.Namespaces = slices.Sorted(slices.Values(listed))
		merged.Earlier[0].Scope = &earlier
	}
	return merged
}

// Reached dates a change of scope by the server's present version, and reports whether there was one to date.
func (k *Known) Reached(namespace, present string) bool {
	cursor, dated := k.Cursors[namespace], false
	cursor.Earlier = slices.Clone(cursor.Earlier)
	for i := range cursor.Earlier {
		if cursor.Earlier[i].Until == "" {
			cursor.Earlier[i].Until, dated = present, true
		}
	}
	k.Cursors[namespace] = cursor
	return dated
}
