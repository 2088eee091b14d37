package daemon

import (
	"context"
	"errors"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/internal/status"
	"github.com/jobherald/jobherald/watcher/internal/tracker/evaluator"
)

// Overview is an instance's alerts and series as of its last save, with what tells how far they can be trusted.
type Overview struct {
	status.Overview
	HasLeader bool
	Problems  []Problem
}

// ReadOverview needs the same rights as ReadStatus.
func ReadOverview(ctx context.Context, cluster *rest.Config, names config.Instance) (Overview, error) {
	read, err := ReadStatus(ctx, cluster, names)
	if err != nil {
		return Overview{}, err
	}
	return Overview{evaluator.OverviewOf(read.saved), read.Leader != "", read.Problems}, nil
}

// SilenceProblem returns why the leader cannot watch the silences, or "".
func (o Overview) SilenceProblem() string { return silenceProblem(o.Problems) }

func silenceProblem(problems []Problem) string {
	if i := slices.IndexFunc(problems, func(p Problem) bool { return p.Resource == ResourceSilences }); i >= 0 {
		return problems[i].Message
	}
	return ""
}

// Doubts lists the reasons why there may be trouble that Alerts lacks.
func (o Overview) Doubts() (doubts []string) {
	if !o.HasLeader {
		doubts = append(doubts, "no replica leads, so no Job is watched")
	}
	if !o.IsSaved {
		doubts = append(doubts, ErrNoAlertsSaved.Error())
	}
	for _, problem := range o.Problems {
		if problem.Kind != ProblemAbsent {
			doubts = append(doubts, problem.Message)
		}
	}
	return doubts
}

// ErrNoAlertsSaved is the error for an Overview that is not saved.
var ErrNoAlertsSaved = errors.New("the saved state has no list of alerts yet: the daemon is still starting, or is of an earlier release")
