package historyreport

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// watchLag is how long the daemon is given to hear of a Job that has come and gone a moment ago.
	watchLag = time.Second
	askEvery = 500 * time.Millisecond
)

type (
	runList    struct{ Items []event.Data }
	runDetail  struct{ Events []event.Event }
	noticeList struct{ Notices []notice }
	notice     struct{ Cluster, Reason, Message string }
)

// Gone is a Job or a workload that is not in the cluster.
type Gone struct {
	Kind, Namespace, Name string
	// At is when it was found missing.
	At time.Time
}

// Recall returns the verdict of the latest run of that name, or nil if the history has none.
// It waits while the run has no verdict yet, or the history may lack a later one, and calls waiting with the reason.
func (q Query) Recall(ctx context.Context, gone Gone, waiting func(why string)) (*event.Event, error) {
	clock.Sleep(ctx, time.Until(gone.At.Add(watchLag)))
	for ; ctx.Err() == nil; clock.Sleep(ctx, askEvery) {
		// The doubts come first, because a history may catch up between the two answers.
		doubts, err := q.doubts(ctx, gone)
		if err != nil {
			return nil, err
		}
		run, err := q.latest(ctx, gone)
		doubts = slices.DeleteFunc(doubts, func(n notice) bool { return run != nil && n.Cluster != "" && n.Cluster != run.Cluster })
		switch {
		case err != nil:
			return nil, err
		case len(doubts) > 0:
			waiting("the history may lack its latest run. " + strings.TrimSuffix(doubts[0].Message, "."))
		case run == nil:
			return nil, nil
		case run.Job.Outcome == event.OutcomeUnfinished:
			waiting("the history has yet to record its end")
		default:
			return q.verdictOf(ctx, run)
		}
	}
	return nil, ctx.Err()
}

// doubts returns the notices which say that runs may be missing. It asks by age, because the server's clock may differ from this one.
func (q Query) doubts(ctx context.Context, gone Gone) ([]notice, error) {
	parameters := maps.Clone(q.Filters)
	parameters.Set("namespace", gone.Namespace)
	parameters.Set("maxAge", time.Since(gone.At.Add(watchLag)).Truncate(time.Millisecond).String())
	parameters.Set("limit", "1")
	alerts, err := get[noticeList](ctx, q, "alerts", parameters)
	return slices.DeleteFunc(alerts.Notices, func(n notice) bool { return n.Reason == "SharedSeries" }), err
}

// latest refuses to choose between clusters, since a kubeconfig does not say what jobherald calls its own.
func (q Query) latest(ctx context.Context, gone Gone) (*event.Data, error) {
	parameters := maps.Clone(q.Filters)
	parameters.Set("namespace", gone.Namespace)
	parameters.Set("name", gone.Name)
	list, err := get[runList](ctx, q, "runs", parameters)
	if err == nil && list.Items == nil {
		err = q.errNoAPI()
	}
	runs := slices.DeleteFunc(list.Items, func(run event.Data) bool { return run.Job == nil || run.Job.Noun() != gone.Kind })
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	if i := slices.IndexFunc(runs, func(run event.Data) bool { return run.Cluster != runs[0].Cluster }); i >= 0 {
		return nil, exit.With(exit.Usage, fmt.Errorf("the history has a %s %s/%s in each of the clusters %s and %s; say which with --cluster",
			gone.Kind, gone.Namespace, gone.Name, runs[0].Cluster, runs[i].Cluster))
	}
	return &runs[0], nil
}

func (q Query) verdictOf(ctx context.Context, run *event.Data) (*event.Event, error) {
	detail, err := get[runDetail](ctx, q, "runs/"+url.PathEscape(run.Job.RunUID()), nil)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(detail.Events, func(e event.Event) bool { return e.Type.IsVerdict() }); i >= 0 {
		return &detail.Events[i], nil
	}
	// The history knows the outcome only from the Job's deletion, or has stopped following it.
	verdict := new(event.New(run.Job.RunUID()+"_verdict", run.Job.Outcome.Verdict(), run.Job.FinishedAt, *run))
	verdict.Data.Summary = fmt.Sprintf("%s %s/%s has the outcome %s", run.Job.Noun(), run.Job.Namespace, run.Job.Name, run.Job.Outcome)
	return verdict, nil
}
