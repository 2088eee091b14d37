package cmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/cmd/internal/historyreport"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/jobwait"
)

// recaller asks the history for the Jobs that wait does not find in the cluster. The zero value asks nobody.
type recaller struct {
	server, cluster string
	query           historyreport.Query
	gone            []jobwait.JobState
	// goneAt is when the last of them was found missing.
	goneAt time.Time
}

func (r *recaller) register(command *cobra.Command) {
	command.Flags().StringVar(&r.server, "server", "", "ask the API at this `URL` for a Job that is already gone; its token goes in JOBHERALD_TOKEN")
	command.Flags().StringVar(&r.cluster, "cluster", "", "this cluster's name in the history of --server, if that has several")
}

func (r *recaller) prepare(task jobwait.Task) (err error) {
	switch {
	case r.server == "" && r.cluster != "":
		return errors.New("--cluster chooses within the history, so it needs --server; to choose a cluster of your kubeconfig, use --context")
	case r.server == "":
		return nil
	case task.ForDeletion || task.WaitForCreation:
		return errors.New("--server answers for a Job that is not there, so it goes with neither --for deleted nor --wait-for-creation")
	case len(task.Targets[0].Names) == 0:
		return errors.New("--server needs names, because a selector would find every earlier Job that had the labels; `jobherald history -l` lists those")
	}
	r.query, err = queryOf(r.server)
	if r.cluster != "" {
		r.query.Filters.Set("cluster", r.cluster)
	}
	return err
}

// wait is [jobwait.Wait]. It turns to the history last, so that the Jobs that are there are watched from the start.
func (r *recaller) wait(ctx context.Context, opts watcher.Options, task jobwait.Task) error {
	changed := task.Changed
	task.Changed = func(job jobwait.JobState) {
		if r.server != "" && job.UID == "" {
			r.gone, r.goneAt = append(r.gone, job), time.Now()
		} else {
			changed(job)
		}
	}
	err := jobwait.Wait(ctx, opts, task)
	for _, job := range r.gone {
		if err == nil {
			err = r.recall(ctx, job, changed)
		}
	}
	return err
}

func (r *recaller) recall(ctx context.Context, job jobwait.JobState, changed func(jobwait.JobState)) error {
	job.UID, job.IsGone = "gone "+job.Type.Kind+"/"+job.Name, true // its own is not known yet
	show := func(doing string) {
		if doing != job.Doing {
			job.Doing = doing
			changed(job)
		}
	}
	verdict, err := r.query.Recall(ctx, historyreport.Gone{Kind: job.Type.Kind, Namespace: job.Namespace, Name: job.Name, At: r.goneAt}, show)
	switch {
	case err != nil:
		return err
	case verdict == nil:
		job.Doing = ""
	default:
		show(fmt.Sprintf("the history of cluster %s has the one that was created at %s", verdict.Data.Cluster, verdict.Data.Job.CreatedAt.Format(time.RFC3339)))
		job.Event = verdict
	}
	changed(job)
	return nil
}
