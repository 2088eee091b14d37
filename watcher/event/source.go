package event

// StatusSource is the leader's view of every series, for a reader that stores statuses. Each call may wait for the watcher, and the results are the caller's own.
type StatusSource interface {
	// SeriesKeys lists the series that have a status.
	SeriesKeys() []SeriesKey
	// Statuses returns the present status for each key, in their order. One that is not among SeriesKeys is Forgotten.
	Statuses(keys []SeriesKey) []Status
	// UnfinishedRuns returns those of these series.
	UnfinishedRuns(keys []SeriesKey) []UnfinishedRun
}
