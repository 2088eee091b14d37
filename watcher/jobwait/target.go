package jobwait

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
)

// Target is some Jobs, or some runs of a preset's kind. Without Names, the selector of Config.Watch chooses.
type Target struct {
	Type  config.ObjectType
	Names []string
}

// WithName adds a name to the target of its type, unless that has it.
func WithName(targets []Target, t config.ObjectType, name string) []Target {
	i := slices.IndexFunc(targets, func(target Target) bool { return target.Type == t })
	if i < 0 {
		return append(targets, Target{t, []string{name}})
	}
	if !slices.Contains(targets[i].Names, name) {
		targets[i].Names = append(targets[i].Names, name)
	}
	return targets
}

// found is what a list has shown of a Target.
type found struct {
	Target
	// described is nil for Jobs.
	described *config.Workload
	runs      []metav1.Object
	version   string
}

// name is that of one run.
type name struct {
	Type config.ObjectType
	Name string
}

// Types lists those that can be waited for, Jobs first.
func Types() []config.ObjectType {
	types := []config.ObjectType{config.JobType()}
	for _, t := range config.PresetTypes() {
		types = append(types, t.ObjectType)
	}
	return types
}

// KindNames lists the types for a message.
func KindNames(types []config.ObjectType) string {
	var names []string
	for _, t := range types {
		names = append(names, t.Kind)
	}
	return strings.Join(names, ", ")
}

// presetsFor returns the presets that describe the task's types. They also describe those types' children.
func presetsFor(task Task) ([]config.Workload, error) {
	var all config.Watch
	for _, t := range config.PresetTypes() {
		isTarget := slices.ContainsFunc(task.Targets, func(target Target) bool { return target.Type == t.ObjectType })
		if !isTarget && !slices.ContainsFunc(task.Create, func(m Manifest) bool { return m.Type == t.ObjectType }) {
			continue
		}
		described, err := config.Preset(t.Preset)
		if err != nil {
			return nil, err
		}
		for _, w := range described {
			if all.FindWorkload(w.Type().GroupKind()) == nil {
				all.Workloads = append(all.Workloads, w)
			}
		}
	}
	return all.Workloads, nil
}

func find(ctx context.Context, env *tracker.Env, namespace string, targets []Target) (all []found, err error) {
	for _, target := range targets {
		f := found{Target: target, described: env.Config.Watch.FindWorkload(target.Type.GroupKind())}
		if f.runs, f.version, err = env.Cluster.FindRuns(ctx, f.described, namespace, target.Names, env.Config.Watch.Selector); err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}

func runsOf(all []found) (runs []metav1.Object) {
	for _, f := range all {
		runs = append(runs, f.runs...)
	}
	return runs
}

func missingOf(all []found) (missing []name) {
	for _, f := range all {
		for _, wanted := range f.Names {
			if !slices.ContainsFunc(f.runs, func(run metav1.Object) bool { return run.GetName() == wanted }) {
				missing = append(missing, name{f.Type, wanted})
			}
		}
	}
	return missing
}
