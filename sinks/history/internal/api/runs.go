package api

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/auth"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

const maxWait = 10 * time.Minute

// Run is one Job, with the fields of its verdict's data, or before that of its latest event's.
type Run struct {
	event.Data
	Stuck                 bool          `json:"stuck,omitempty" doc:"True before the verdict, while the Job cannot move."`
	Pace                  event.Anomaly `json:"pace,omitempty" doc:"slow or fast, for a success with that anomaly, or one that took over 3 times or under a fifth of medianDurationSeconds."`
	MedianDurationSeconds *float64      `json:"medianDurationSeconds,omitempty" doc:"For a success, the median duration of up to 40 before it. It is absent unless there were three."`
	Withholding
}

func runOf(r store.Run) Run {
	run := Run{Data: r.Data, Stuck: r.IsStuck, Pace: r.Pace, Withholding: withholding(r.Withheld)}
	if r.Usual != nil {
		run.MedianDurationSeconds = new(r.Usual.Seconds())
	}
	return run
}

type runList struct {
	Items []Run  `json:"items" nullable:"false" doc:"The latest to be created is first."`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page. Only the last page has none: a page of large items ends before its limit."`
}

type runDetail struct {
	Run
	Events     []storedEvent `json:"events" nullable:"false" doc:"The oldest is first. Of job.progress and of job.retrying, only the latest 100 are listed."`
	Deliveries []delivery    `json:"deliveries" nullable:"false" doc:"What each sink did with each of those events. A sink whose filters leave an event out has no entry for it. A wait returns before those of the verdict are recorded."`
}

type delivery struct {
	EventID  string        `json:"eventId" doc:"The id of one of the run's events."`
	Sink     string        `json:"sink" doc:"The sink's name in the config."`
	State    deliveryState `json:"state"`
	Attempts int           `json:"attempts" doc:"How often the sink was called."`
	At       time.Time     `json:"at,omitzero" doc:"When it came into this state, or for a pending one when it last failed."`
	Reason   string        `json:"reason,omitempty" doc:"Why it was held back, given up or dropped, or else the last error."`
	To       string        `json:"to,omitempty" doc:"The channel, for a sink that has several."`
	LastSent *sent         `json:"lastSent,omitempty" doc:"For trouble that was held, the last of its type and series that the sink did deliver."`
	Withholding
}

type sent struct {
	UID     string    `json:"uid,omitempty" doc:"That of the run which it was about."`
	Summary string    `json:"summary" doc:"What it said."`
	At      time.Time `json:"at" doc:"When it was delivered."`
	To      string    `json:"to,omitempty" doc:"The channel, for a sink that has several."`
}

func sentOf(s *store.Sent) *sent {
	if s == nil {
		return nil
	}
	return &sent{s.Event.RunUID(), s.Event.Data.Summary, s.At, s.To}
}

type deliveryState string

// Schema implements [huma.SchemaProvider].
func (deliveryState) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Description: `How far the delivery has come.
- pending: it waits in the sink's queue
- delivered: the destination has it
- held: the sink was not to be told, as for a silence or a repeat
- dead: it is a dead letter, which can be redelivered
- dropped: it has left the sink's backlog unsent`}
}

func detailOf(r store.RunDetail) runDetail {
	return runDetail{
		Run: runOf(r.Run), Events: mapItems(r.Events, eventOf),
		Deliveries: mapItems(r.Deliveries, func(d store.Delivery) delivery {
			return delivery{d.EventID, d.Sink, deliveryState(d.State), d.Attempts, d.At, d.Reason, d.To, sentOf(d.LastSent), withholding(d.Withheld)}
		}),
	}
}

type runsInput struct {
	Filters
	Cause string `query:"cause" doc:"A cause as a message gives it, such as \"Error, exit code 1\", or a reason such as OOMKilled for all its exit codes. Lost finds the lost runs, and Unexplained the failures without a reason."`
	Paging
}

type runInput struct {
	UID  string `path:"uid" doc:"The Job's metadata.uid. For a later run of one object, add a dash and its job.run."`
	Wait string `query:"wait" doc:"How long to wait for the verdict, such as 60s, and 10m at most. The history need not know the Job yet. When the time is up, the answer is the run as it is, or 404."`
}

func (s *server) addRuns(api huma.API) {
	get(s, api, huma.Operation{OperationID: "listRuns", Path: "/runs", Summary: "List runs, the latest first"}, s.listRuns)
	get(s, api, huma.Operation{OperationID: "getRun", Path: "/runs/{uid}", Summary: "Get a run, or wait for its verdict"}, s.getRun)
}

func (s *server) listRuns(ctx context.Context, input *runsInput) (runList, error) {
	filter, filterErr := input.Filters.parse()
	page, pageErr := input.Paging.parse()
	if err := cmp.Or(filterErr, pageErr); err != nil {
		return runList{}, err
	}
	filter.Cause, filter.AnyExitCode = strings.TrimSpace(input.Cause), true
	return scoped(ctx, filter.Namespace, func(ctx context.Context, scope store.Scope) (runList, error) {
		list, err := s.Store.Runs(ctx, scope, filter, page)
		return runList{mapItems(list.Items, runOf), string(list.Next)}, err
	})
}

func (s *server) getRun(ctx context.Context, input *runInput) (runDetail, error) {
	wait, err := config.ParseDuration(cmp.Or(input.Wait, "0s"))
	if err != nil {
		return runDetail{}, badParameter("wait", "%q %v", input.Wait, err)
	}
	if wait > maxWait {
		return runDetail{}, badParameter("wait", "it may be %.0fm at most; ask again when that is over", maxWait.Minutes())
	}
	var run store.RunDetail
	if wait > 0 {
		run, err = s.awaitVerdict(ctx, input.UID, wait)
	} else {
		run, err = inTurn(ctx, auth.Requests, func(ctx context.Context) (store.RunDetail, error) { return s.findRun(ctx, input.UID) })
	}
	return detailOf(run), err
}

// findRun checks the caller's rights after finding the run, so that only its namespace has to be reviewed.
func (s *server) findRun(ctx context.Context, uid string) (store.RunDetail, error) {
	caller := callerOf(ctx)
	run, err := s.Store.Run(ctx, caller.Bounds(), uid)
	if err != nil {
		return store.RunDetail{}, err
	}
	scope, err := caller.Scope(ctx, run.Job.Namespace)
	if err != nil {
		return store.RunDetail{}, err
	}
	if !scope.Covers(store.Namespace{Cluster: run.Cluster, Name: run.Job.Namespace}) {
		return store.RunDetail{}, store.ErrNotFound
	}
	err = s.Store.AddLastSent(ctx, scope, &run)
	return run, err
}

// awaitVerdict gives the run as it is when the time is up. It outlasts an outage that begins while it waits.
func (s *server) awaitVerdict(ctx context.Context, uid string, wait time.Duration) (store.RunDetail, error) {
	caller := callerOf(ctx)
	ctx, release, err := caller.KeepOpen(ctx)
	if err != nil {
		return store.RunDetail{}, err
	}
	defer release()
	wake, timeout := s.Store.Subscribe(ctx, caller.Bounds(), uid), time.After(wait)
	for isFirst, isLast := true, false; ; isFirst = false {
		run, err := aside(ctx, auth.Waits, func(ctx context.Context) (store.RunDetail, error) { return s.findRun(ctx, uid) })
		hasFailed := err != nil && !errors.Is(err, store.ErrNotFound)
		hasVerdict := err == nil && run.HasEnded()
		cannotWait := hasFailed && isFirst || errors.Is(err, auth.ErrUnauthenticated)
		if hasVerdict || cannotWait || isLast {
			return run, err
		}
		var retry <-chan time.Time
		if hasFailed {
			s.reportFault(ctx, err)
			retry = time.After(retryEvery)
		}
		select {
		case <-wake:
		case <-retry:
		case <-timeout:
			isLast = true
		case <-ctx.Done():
			return store.RunDetail{}, context.Cause(ctx)
		}
	}
}
