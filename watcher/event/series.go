package event

import "time"

// Series describes the runs that belong together, such as those of one CronJob. They share a namespace.
type Series struct {
	// Namespace is set only in the events about an alert, which may name no Job or CronJob.
	Namespace string     `json:"namespace,omitempty"`
	Kind      SeriesKind `json:"kind"`
	Name      string     `json:"name"`
	// ConsecutiveFailures counts the runs that have failed since the last success, this one included.
	ConsecutiveFailures int `json:"consecutiveFailures"`
	// LastSuccessAt is zero if no success is remembered.
	LastSuccessAt time.Time `json:"lastSuccessAt,omitzero"`
	// UsualDurationSeconds is nil until it has been learned, which needs watch.learnDurations.
	UsualDurationSeconds *int64 `json:"usualDurationSeconds,omitempty"`
}

// SeriesKind says what joins the runs of a series.
type SeriesKind string

// The kinds of series that Jobs have. That of a workload is the kind of its schedule, or else its own.
const (
	SeriesCronJob   SeriesKind = "CronJob"
	SeriesJobSet    SeriesKind = "JobSet"
	SeriesScaledJob SeriesKind = "ScaledJob"
	// SeriesHook is a hook of Helm or Argo CD.
	SeriesHook SeriesKind = "Hook"
	// SeriesNamed is joined by the annotation jobherald/series.
	SeriesNamed SeriesKind = "Named"
	// SeriesGenerated is for Jobs that share a generated or stamped name.
	SeriesGenerated SeriesKind = "Generated"
	// SeriesJob is for Jobs that only share their name.
	SeriesJob SeriesKind = "Job"
)

// Anomaly says that a run succeeded in a way that is worth a look.
type Anomaly string

// The anomalies.
const (
	AnomalyFast Anomaly = "fast"
	AnomalySlow Anomaly = "slow"
	// AnomalyOOM means that a container was killed for memory, though it exited with code 0.
	AnomalyOOM Anomaly = "oom"
	// AnomalyProbe is the same for one that was killed for a failed liveness or startup probe.
	AnomalyProbe Anomaly = "probe"
)
