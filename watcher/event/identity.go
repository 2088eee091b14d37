package event

import (
	"cmp"
	"strings"
)

// SeriesSource is what decides the series of a Job.
type SeriesSource struct {
	// Name and GenerateName are from the Job's metadata.
	Name, GenerateName string
	// Annotation is the value of jobherald/series.
	Annotation string
	Owner      *Owner
	// IsHook is set for a hook of Helm or Argo CD.
	IsHook bool
}

// seriesOwners goes by API group too, because other projects have kinds of the same names.
var seriesOwners = map[SeriesKind]string{SeriesCronJob: "batch", SeriesJobSet: "jobset.x-k8s.io", SeriesScaledJob: "keda.sh"}

// Identify returns the kind and name of the Job's series.
func (s SeriesSource) Identify() (SeriesKind, string) {
	if s.Annotation != "" {
		return SeriesNamed, s.Annotation
	}
	if s.Owner != nil {
		kind := SeriesKind(s.Owner.Kind)
		group, _, _ := strings.Cut(s.Owner.APIVersion, "/")
		if wanted, isKnown := seriesOwners[kind]; isKnown && group == wanted {
			return kind, s.Owner.Name
		}
	}
	if s.IsHook {
		return SeriesHook, cmp.Or(strings.TrimRight(s.GenerateName, "-."), s.Name)
	}
	return SeriesJob, s.Name
}
