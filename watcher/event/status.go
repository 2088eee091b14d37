package event

import (
	"slices"
	"strings"
	"time"
)

// SeriesKey names a series within a cluster.
type SeriesKey struct {
	Namespace string     `json:"namespace"`
	Kind      SeriesKind `json:"kind"`
	Name      string     `json:"name"`
}

// String is "namespace/kind/name".
func (k SeriesKey) String() string { return k.Namespace + "/" + string(k.Kind) + "/" + k.Name }

// ParseSeriesKey reverses String. Of a namespace's name it makes a key with only that.
func ParseSeriesKey(text string) SeriesKey {
	namespace, rest, _ := strings.Cut(text, "/")
	kind, name, _ := strings.Cut(rest, "/")
	return SeriesKey{namespace, SeriesKind(kind), name}
}

// SeriesKey is the zero key in CheckTest.
func (d Data) SeriesKey() SeriesKey {
	if d.Series == nil {
		return SeriesKey{}
	}
	return SeriesKey{d.Namespace(), d.Series.Kind, d.Series.Name}
}

// Status is how a series stands now. Only the watcher works it out: everything else stores or shows it.
type Status struct {
	Cluster string `json:"cluster"`
	SeriesKey
	// Revision grows from each status to the next, also across leaders. A reader keeps the highest.
	Revision int64 `json:"revision"`
	State    State `json:"state"`
	// Also has the states that State hides: its other trouble, and that its CronJob is suspended or deleted.
	Also []State `json:"also,omitempty"`
	// Since is when the trouble or the suspension began, if that is known.
	Since time.Time `json:"since,omitzero"`
	// Alert is set exactly if State is trouble.
	Alert *Alert `json:"alert,omitempty"`
	// Trouble is the event that the alert's summary comes from. Programs were not sent it if it happened before the first start.
	Trouble *Event `json:"trouble,omitempty"`
	// Silences are those that hold for the series or for any of its trouble, the last to end first. A one-off Job without an alert has only those that name it alone.
	Silences []Silence `json:"silences,omitempty"`
	// Resolved says who has ended its last alert. The watcher gives it only for a short while, and never beside an Alert.
	Resolved *Mark `json:"resolved,omitempty"`
	// Running counts the runs that have started and not ended, and Queued those that are suspended or have yet to start.
	Running int `json:"running"`
	Queued  int `json:"queued"`

	ConsecutiveFailures int       `json:"consecutiveFailures"`
	LastSuccessAt       time.Time `json:"lastSuccessAt,omitzero"`
	// LastRun is the run that was created last, which may be unfinished.
	LastRun *Run `json:"lastRun,omitempty"`
	// UsualDurationSeconds is nil until it has been learned.
	UsualDurationSeconds *int64 `json:"usualDurationSeconds,omitempty"`

	// Schedule and TimeZone are its CronJob's. Of several CronJobs, they are of the one that is due next.
	Schedule string `json:"schedule,omitempty"`
	TimeZone string `json:"timeZone,omitempty"`
	// ScheduleAPIVersion and ScheduleKind are set if that is a workload's schedule, and no CronJob.
	ScheduleAPIVersion string `json:"scheduleAPIVersion,omitempty"`
	ScheduleKind       string `json:"scheduleKind,omitempty"`
	// NextRunAt is when the schedule is next due. It is zero for a CronJob that is suspended or deleted.
	NextRunAt time.Time `json:"nextRunAt,omitzero"`

	// Recurring is false for work that has had one run and has no schedule, as most names of Jobs have.
	Recurring bool `json:"recurring,omitempty"`
	// Forgotten means that the watcher knows nothing of the series, so nothing of it is running or in trouble.
	Forgotten bool `json:"forgotten,omitempty"`
}

// AllStates is State, and then Also.
func (s *Status) AllStates() []State { return append([]State{s.State}, s.Also...) }

// Has reports whether the state is among AllStates.
func (s *Status) Has(state State) bool { return s.State == state || slices.Contains(s.Also, state) }

// Silence is one that holds now.
type Silence struct {
	Mark
	// ID is for `jobherald silence expire`, and Target is its "namespace/series", which may be a pattern. The config's and an annotation's have neither.
	ID     string `json:"id,omitempty"`
	Target string `json:"target,omitempty"`
}

// Run is one run of a series, in brief.
type Run struct {
	UID        string    `json:"uid"`
	Name       string    `json:"name"`
	Outcome    Outcome   `json:"outcome"`
	CreatedAt  time.Time `json:"createdAt"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// RunCounts counts the runs that have ended, by outcome.
type RunCounts struct {
	Succeeded int `json:"succeeded,omitempty"`
	Failed    int `json:"failed,omitempty"`
	Aborted   int `json:"aborted,omitempty"`
	Unknown   int `json:"unknown,omitempty"`
}

// With counts one more run.
func (c RunCounts) With(outcome Outcome) RunCounts {
	switch outcome {
	case OutcomeSucceeded:
		c.Succeeded++
	case OutcomeFailed:
		c.Failed++
	case OutcomeAborted:
		c.Aborted++
	case OutcomeUnknown:
		c.Unknown++
	}
	return c
}

// All yields every outcome that a run can end with, and its count.
func (c RunCounts) All(yield func(Outcome, int) bool) {
	_ = yield(OutcomeSucceeded, c.Succeeded) && yield(OutcomeFailed, c.Failed) && yield(OutcomeAborted, c.Aborted) && yield(OutcomeUnknown, c.Unknown)
}

// UnfinishedRun is a run that the watcher follows, for a reader that has missed its events.
type UnfinishedRun struct {
	// Data has the Job, its series, and its CronJob if it has one.
	Data
	// IsQueued means that it is suspended, or has yet to start.
	IsStuck, IsQueued bool
}

// State is one word for how a series stands.
type State string

// The states that are trouble.
const (
	// StateFailing means that a run has failed or been lost, and no later one has succeeded.
	StateFailing State = "failing"
	// StateStuck means that a run cannot move, or ended like that and no later one has succeeded.
	StateStuck State = "stuck"
	// StateStale means that a promise is broken, or that the runs keep being deleted before they end.
	StateStale State = "stale"
	// StateMissed means that a CronJob has missed a run, and has not recovered.
	StateMissed State = "missed"
	// StateOverdue means that a run takes too long, or ended like that and no later one has succeeded.
	StateOverdue State = "overdue"
	// StateFlapping means that the runs fail and succeed by turns.
	StateFlapping State = "flapping"
	// StateSuspect means that the last success was too quick, or was cut short.
	StateSuspect State = "suspect"
	// StateRetrying means that a run has had failed attempts. It occurs only while a sink for people lists job.retrying.
	StateRetrying State = "retrying"
)

// The other states.
const (
	StateRunning State = "running"
	// StateQueued means that a run is suspended or has yet to start, and none is running.
	StateQueued State = "queued"
	// StateSuspended means that its CronJob is suspended.
	StateSuspended State = "suspended"
	// StateOK means that nothing is wrong, and a run has succeeded.
	StateOK State = "ok"
	// StateUnknown means that nothing is wrong, and no run is known to have succeeded.
	StateUnknown State = "unknown"
	// StateDeleted means that its CronJob is gone.
	StateDeleted State = "deleted"
)

// States lists trouble first, the worst at the top.
func States() []State {
	return []State{
		StateFailing, StateStuck, StateStale, StateMissed, StateOverdue, StateFlapping, StateSuspect, StateRetrying,
		StateRunning, StateQueued, StateSuspended, StateOK, StateUnknown, StateDeleted,
	}
}

// TroubleStates are those in which a series has an alert.
func TroubleStates() []State {
	all := States()
	return all[:slices.Index(all, StateRunning)]
}

// IsTrouble reports whether a series in this state has an alert.
func (s State) IsTrouble() bool { return slices.Contains(TroubleStates(), s) }

// AtRest is the state of a series that has no trouble, no unfinished run and no CronJob that is suspended or deleted.
func AtRest(lastSuccessAt time.Time) State {
	if lastSuccessAt.IsZero() {
		return StateUnknown
	}
	return StateOK
}
