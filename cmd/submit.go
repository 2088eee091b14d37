package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/manifest"
	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher"
	"github.com/jobherald/jobherald/watcher/jobwait"
)

const submitHelp = `Create Jobs, and wait as the wait command does. Nothing is changed unless the API server accepts
every Job in a dry run. It watches before it creates, so it cannot miss the end of a Job whose
ttlSecondsAfterFinished is 0. Ctrl-C and --timeout leave the Jobs running.

It also takes the kinds that have a preset, such as an Argo Workflow or a RayJob.

` + waitExitCodes + `

A name that is taken, or a namespace that does not exist, gives 6.

It also takes a Job as kubectl get prints it, alone or in a List. It removes the status, the UID,
the finalizers, the owner, and the generated selector and labels. The name and namespace stay.

Rights:

Beyond those of wait, it needs create on the kind, and delete for --replace.

Limits:

A file is UTF-8, or UTF-16 with a byte order mark. Past these limits, it is refused with 2:

    3 MiB    for a file, and for one Job as JSON
    32 MiB   with YAML aliases written out, at 64 bytes more for each key and value
    524,288  of the characters , : - ? [ {
    3        Lists inside each other`

func newSubmit() *cobra.Command {
	var target clusterFlags
	var flags waitFlags
	command := &cobra.Command{
		Use:   "submit -f FILE",
		Short: "Create Jobs, and wait until they end",
		Long:  submitHelp,
		Example: `  jobherald submit -f migrate.yaml --replace --logs
  kubectl get job migrate -o yaml | jobherald submit -f - --replace
  kubectl create job now --from cronjob/report --dry-run=client -o yaml | jobherald submit -f -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("a file goes after -f")
			}
			return nil
		},
	}
	target.register(command, "namespace for Jobs that name none (default: the context's)")
	files := command.Flags().StringArrayP("filename", "f", nil, "YAML or JSON with one or more Jobs, or - for standard input")
	replace := command.Flags().Bool("replace", false, "first delete a Job of the same name, Pods included, and wait until it is gone")
	flags.register(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if len(*files) == 0 {
			return errors.New("name the file with -f")
		}
		manifests, err := manifest.Read(command.Context(), *files)
		if err != nil {
			return exit.With(exit.Usage, err)
		}
		cluster, namespace, err := target.connect()
		if err != nil {
			return err
		}
		if err := manifest.SetNamespace(manifests, namespace, target.namespace != ""); err != nil {
			return exit.With(exit.Usage, err)
		}
		return flags.wait(command.Context(), watcher.Options{Cluster: cluster, Config: config.Defaults()}, jobwait.Task{Create: manifests, Replace: *replace})
	}
	return command
}
