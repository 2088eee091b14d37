package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/jobherald/jobherald/watcher/event"
)

// Workload describes a kind of batch work other than Job.
type Workload struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	// Resource is the kind's plural, for the chart to grant. The daemon asks the cluster.
	Resource string `yaml:"resource,omitempty"`

	Succeeded Field[bool] `yaml:"succeeded"`
	Failed    Field[bool] `yaml:"failed"`
	Aborted   Field[bool] `yaml:"aborted,omitempty"`
	Suspended Field[bool] `yaml:"suspended,omitempty"`
	// Run is for a kind whose objects can run again. It differs from one run to the next, or is empty.
	Run        Field[string]    `yaml:"run,omitempty"`
	Reason     Field[string]    `yaml:"reason,omitempty"`
	Message    Field[string]    `yaml:"message,omitempty"`
	StartedAt  Field[time.Time] `yaml:"startedAt,omitempty"`
	FinishedAt Field[time.Time] `yaml:"finishedAt,omitempty"`
	Series     Field[string]    `yaml:"series,omitempty"`

	Pods     *WorkloadPods     `yaml:"pods,omitempty"`
	Schedule *WorkloadSchedule `yaml:"schedule,omitempty"`
}

// WorkloadPods says which Pods do an object's work.
type WorkloadPods struct {
	// Label has the object's name on each of them, or else Value if that is given.
	Label    string        `yaml:"label"`
	Value    Field[string] `yaml:"value,omitempty"`
	Selector string        `yaml:"selector,omitempty"`
	// NeedsAll holds while the work cannot go on until every Pod runs.
	NeedsAll Field[bool] `yaml:"needsAll,omitempty"`
}

// WorkloadSchedule describes the kind that starts runs by the clock. It has the workload's apiVersion, and its expressions read the schedule.
type WorkloadSchedule struct {
	Kind     string `yaml:"kind"`
	Resource string `yaml:"resource,omitempty"`
	// Label has the schedule's name on a run that it does not own.
	Label     string          `yaml:"label,omitempty"`
	Cron      Field[[]string] `yaml:"cron"`
	TimeZone  Field[string]   `yaml:"timeZone,omitempty"`
	Suspended Field[bool]     `yaml:"suspended,omitempty"`
	// Conditional holds if the schedule may pass over a run on purpose.
	Conditional Field[bool]      `yaml:"conditional,omitempty"`
	LastRunAt   Field[time.Time] `yaml:"lastRunAt"`
	Template    Field[Metadata]  `yaml:"template,omitempty"`
}

// ObjectType names a kind of object on the API server.
type ObjectType struct {
	schema.GroupVersionKind
	// Resource is its plural, as far as that is known without the cluster.
	Resource string
}

// JobType is that of Kubernetes' own Jobs.
func JobType() ObjectType { return NewObjectType(event.JobAPIVersion, event.JobKind, "") }

// NewObjectType takes the usual plural if resource is empty.
func NewObjectType(apiVersion, kind, resource string) ObjectType {
	return ObjectType{schema.FromAPIVersionAndKind(apiVersion, kind), cmp.Or(resource, pluralOf(strings.ToLower(kind)))}
}

// pluralOf has the same rules as the chart's templates/_workloads.tpl. Kubernetes' own guess makes "replaies" and "batchs".
func pluralOf(kind string) string {
	if slices.ContainsFunc([]string{"s", "x", "z", "ch", "sh"}, func(end string) bool { return strings.HasSuffix(kind, end) }) {
		return kind + "es"
	}
	if stem, endsInY := strings.CutSuffix(kind, "y"); endsInY && stem != "" && !strings.ContainsAny(stem[len(stem)-1:], "aeiou") {
		return stem + "ies"
	}
	return kind + "s"
}

// String is the kind with its group, such as "Workflow.argoproj.io".
func (t ObjectType) String() string { return t.GroupKind().String() }

// IsCalled reports whether kubectl would take name for the type: its kind or its plural in any case, with or without the group.
func (t ObjectType) IsCalled(name string) bool {
	short := strings.TrimSuffix(strings.ToLower(name), "."+t.Group)
	return short == strings.ToLower(t.Kind) || short == t.Resource
}

// Type is that of its runs. A nil Workload stands for Jobs.
func (w *Workload) Type() ObjectType {
	if w == nil {
		return JobType()
	}
	return NewObjectType(w.APIVersion, w.Kind, w.Resource)
}

// ScheduleType needs a Schedule.
func (w *Workload) ScheduleType() ObjectType {
	return NewObjectType(w.APIVersion, w.Schedule.Kind, w.Schedule.Resource)
}

// Digest changes with the description.
func (w *Workload) Digest() string {
	text, _ := yaml.Marshal(w) // it holds only text
	return fmt.Sprintf("%.6x", sha256.Sum256(text))
}

// FindWorkload returns the one of this type, or nil.
func (w *Watch) FindWorkload(kind schema.GroupKind) *Workload {
	for i := range w.Workloads {
		if w.Workloads[i].Type().GroupKind() == kind {
			return &w.Workloads[i]
		}
	}
	return nil
}

// loadWorkloads reads a list whose entries are descriptions or the names of presets. Presets may overlap.
func loadWorkloads(list *section, key string) []Workload {
	var all Watch
	describedAt := map[schema.GroupKind]int{}
	add := func(w Workload, line int, isPreset bool) {
		kind := w.Type().GroupKind()
		switch known := all.FindWorkload(kind); {
		case known == nil:
			all.Workloads, describedAt[kind] = append(all.Workloads, w), line
		case !isPreset || known.Digest() != w.Digest():
			list.errorAt(line, key, fmt.Sprintf("%s is already described on line %d; to change a preset, copy it from the output of check in place of its name", kind, describedAt[kind]))
		}
	}
	for _, node := range list.itemsOrOne(key) {
		if node.Kind == yaml.ScalarNode {
			described, err := Preset(strings.TrimSpace(node.Value))
			if err != nil {
				list.errorAt(node.Line, key, err.Error())
			}
			for _, w := range described {
				add(w, node.Line, true)
			}
			continue
		}
		var w Workload
		entry := list.doc.section(node, join(list.path, key)+"[]", list.name(key))
		if entry.find("apiVersion") == nil && entry.find("kind") == nil {
			list.errorAt(node.Line, key, "each entry is a preset's name alone, as in [argo, ray], or a description with apiVersion and kind")
			continue
		}
		entry.decode(&w)
		w.validate(entry)
		add(w, node.Line, false)
	}
	return all.Workloads
}

var kindName = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,62}$`)

// IsKindName reports whether text can be the kind of an object or of a series.
func IsKindName(text string) bool { return kindName.MatchString(text) }

func (w *Workload) validate(s *section) {
	version, err := schema.ParseGroupVersion(w.APIVersion)
	isCustom := err == nil && strings.Contains(version.Group, ".") && len(validation.IsDNS1123Subdomain(version.Group)) == 0 && isDNSLabel(version.Version)
	if !isCustom {
		s.errorf("apiVersion", "must be the group and version of a custom resource, such as example.com/v1; Jobs are always watched")
	}
	validateKind(s, w.Kind, w.Resource)
	if w.Succeeded.IsZero() {
		s.errorf("succeeded", `every workload needs one; write it like self.status.phase == "Done"`)
	}
	if w.Failed.IsZero() {
		s.errorf("failed", `every workload needs one; write it like self.status.phase == "Failed"`)
	}
	if w.Pods != nil {
		validateLabel(s.child("pods"), w.Pods.Label)
		validateSelector(s.child("pods"), w.Pods.Selector)
	}
	if w.Schedule != nil {
		w.Schedule.validate(s.child("schedule"), w.Kind)
	}
}

func (c *WorkloadSchedule) validate(s *section, runKind string) {
	validateKind(s, c.Kind, c.Resource)
	if c.Kind == runKind {
		s.errorf("kind", "must be another than that of the runs")
	}
	if c.Label != "" {
		validateLabel(s, c.Label)
	}
	for key, isMissing := range map[string]bool{"cron": c.Cron.IsZero(), "lastRunAt": c.LastRunAt.IsZero()} {
		if isMissing {
			s.errorf(key, "every schedule needs one, such as cron: self.spec.schedule and lastRunAt: self.status.lastScheduleTime")
		}
	}
}

func validateKind(s *section, kind, resource string) {
	switch {
	case !IsKindName(kind):
		s.errorf("kind", "must be the kind as its objects spell it, such as Export")
	case slices.Contains([]event.SeriesKind{event.SeriesCronJob, event.SeriesNamed}, event.SeriesKind(kind)):
		s.errorf("kind", "%s is taken by a kind of series", kind)
	case resource != "" && !isDNSLabel(resource):
		s.errorf("resource", "must be the kind's plural in lower case, such as exports")
	}
}

func validateLabel(s *section, label string) {
	if len(validation.IsQualifiedName(label)) > 0 {
		s.errorf("label", "must be the key of a label, such as example.com/export")
	}
}
