package daemon

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/internal/ledger"
	"github.com/jobherald/jobherald/watcher/internal/metrics"
	"github.com/jobherald/jobherald/watcher/internal/state"
	"github.com/jobherald/jobherald/watcher/internal/tracker"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

// The leader writes its problems on the Lease, with each renewal. That takes no request of its own,
// and works while the state cannot be saved.
const (
	problemsAnnotation = "jobherald/problems"
	// An object's annotations may take 256 KiB in all, and the Lease is written every few seconds.
	maxProblems     = 20
	maxProblemBytes = 1000

	// lossReportedFor is also in the alert rule JobheraldStateLost.
	lossReportedFor = time.Hour
)

// The kinds of Problem.
const (
	ProblemWatch     = "watch"
	ProblemSave      = "save"
	ProblemLostState = "lost-state"
	ProblemConfig    = "config"
	// ProblemExpression is for an expression under watch.workloads that fails on an object.
	ProblemExpression = "expression"
	// ProblemAbsent is for a kind to watch that is not installed. Nothing is missed then, so it is no fault.
	ProblemAbsent = "absent"
)

// ResourceSilences is the Resource of the watch on the silences, which the caller of Run keeps.
const ResourceSilences = "silences"

// Problem is something that keeps the instance from seeing Jobs, from remembering them, or from starting again.
type Problem struct {
	// Kind is "watch" for a watch that fails, "save" if the state is not saved, "config" for a changed file that was refused, or another of those above.
	Kind  string    `json:"kind"`
	Since time.Time `json:"since,omitzero"`
	// Message says what is wrong, and why.
	Message string `json:"message"`
	// Resource and Namespace name the watch. Namespace is empty for a watch on all.
	Resource  string `json:"resource,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

func (r *replica) problems() (problems []Problem) {
	if failure := r.saveFailure.Load(); failure != nil {
		problems = append(problems, Problem{Kind: ProblemSave, Since: failure.since, Message: "cannot save the state: " + failure.err.Error()})
	}
	var watches []tracker.FailingWatch
	if t := r.tracker.Load(); t != nil {
		watches = t.FailingWatches()
	}
	// The silences come before the many watches, so that the Lease always has room for them.
	if since, err := r.silenceFailure(); err != nil && !slices.ContainsFunc(watches, tracker.FailingWatch.IsOutage) {
		message := "cannot watch the silences, so `jobherald silence` and `jobherald alert` have no effect: " + err.Error()
		problems = append(problems, Problem{ProblemWatch, since, message, ResourceSilences, r.Config.Instance.Namespace})
	}
	for _, w := range watches {
		problems = append(problems, Problem{ProblemWatch, w.Since, w.String(), w.Resource, w.Namespace})
	}
	return problems
}

// absentKinds are apart from the replica's problems, so that they stop nothing.
func (r *replica) absentKinds() (problems []Problem) {
	t := r.tracker.Load()
	if t == nil {
		return nil
	}
	absent := t.AbsentKinds()
	for _, kind := range slices.Sorted(maps.Keys(absent)) {
		problems = append(problems, Problem{Kind: ProblemAbsent, Since: absent[kind], Message: kind + " is not installed; it will be watched once it is"})
	}
	return problems
}

// expressionProblems come from the saved state, and so outlast a leader.
func expressionProblems(saved state.State) (problems []Problem) {
	for _, fault := range evaluator.FaultsOf(saved) {
		objects := fault.Kind + " " + fault.Object
		if fault.Count > 1 {
			objects += fmt.Sprintf(" and %d more", fault.Count-1)
		}
		problems = append(problems, Problem{Kind: ProblemExpression, Message: "an expression under watch.workloads fails on " + objects + ": " + fault.Text})
	}
	return problems
}

// leaderStatus adds the watch on the silences to the tracker's.
func (c *committer) leaderStatus() metrics.LeaderStatus {
	status := c.tracker.LeaderStatus()
	status.FailingWatches[ResourceSilences] = 0
	if slices.ContainsFunc(c.problems(), func(p Problem) bool { return p.Resource == ResourceSilences }) {
		status.FailingWatches[ResourceSilences] = 1
	}
	return status
}

// configProblems is apart from the replica's problems, which stop the heartbeat: with the former config, all still works.
// It leaves the reason to the log, because more people may read the Lease than the config.
func configProblems(refusedAt time.Time) []Problem {
	if refusedAt.IsZero() {
		return nil
	}
	return []Problem{{Kind: ProblemConfig, Since: refusedAt, Message: "the leader has refused its changed config file, which the next replica to start will read; its log says why"}}
}

func writeProblems(lease *coordinationv1.Lease, problems []Problem) {
	problems = problems[:min(len(problems), maxProblems)]
	for i := range problems {
		p := &problems[i]
		p.Since, p.Message = p.Since.UTC().Truncate(time.Second), clip.Bytes.Head(p.Message, maxProblemBytes)
	}
	delete(lease.Annotations, problemsAnnotation)
	text, err := json.Marshal(problems)
	if err == nil && len(problems) > 0 {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, problemsAnnotation, string(text))
	}
}

// readProblems leaves out the watches and the config of a leader that has gone. That it could not save still matters.
func readProblems(lease *coordinationv1.Lease, isLed bool) (current []Problem) {
	var written []Problem
	_ = json.Unmarshal([]byte(lease.Annotations[problemsAnnotation]), &written) // it is absent while all is well
	for _, p := range written {
		endsWithTheLeader := p.Kind == ProblemWatch || p.Kind == ProblemConfig || p.Kind == ProblemAbsent
		if isLed || !endsWithTheLeader {
			current = append(current, p)
		}
	}
	return current
}

// unsavedProblems tells of a leader without a saved state, unless that leader has said why.
func unsavedProblems(status Status, names config.Instance) []Problem {
	isExplained := slices.ContainsFunc(status.Problems, func(p Problem) bool { return p.Kind == ProblemSave })
	leadsWithoutState := status.Leader != "" && status.SavedAt.IsZero()
	if !leadsWithoutState || isExplained {
		return nil
	}
	return []Problem{{Kind: ProblemSave, Message: fmt.Sprintf(
		"no state is saved: the leader is still starting, or Secret %s/%s-state was deleted. Do not kill the leader before its next save", names.Namespace, names.Name)}}
}

// describeLoss says what a missing head means, and what there is to do about it.
func describeLoss(loss ledger.Loss, names config.Instance) string {
	const consequence = "Undelivered events are gone, and Jobs that ended while no replica ran go unreported"
	if loss.Leftovers == 0 {
		return fmt.Sprintf("the Lease has had a leader, but Secret %s/%s-state was missing: it was deleted, or could never be written. %s. "+
			"To start afresh without this report, delete the Lease as well", names.Namespace, names.Name, consequence)
	}
	return fmt.Sprintf("Secret %[1]s/%[2]s-state was missing, and %[3]d of its chunks were left. %[4]s, except for what the leader salvages from the chunks. "+
		"It keeps them; to delete them afterwards: kubectl delete secret -n %[1]s -l %[5]s=%[2]s,%[6]s",
		names.Namespace, names.Name, loss.Leftovers, consequence, ledger.InstanceLabel, ledger.LeftoverSelector)
}
