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

func newSubmit() *cobra.Command {
	var target clusterFlags
	var flags waitFlags
	command := &cobra.Command{
		Use:   "submit -f FILE",
		Short: "Create Jobs, and wait until they end",
		Long: "Create Jobs, and wait as `wait` does. It watches first, so it cannot miss even a Job that is deleted the moment it ends.\n" +
			"Nothing is changed unless the server accepts every Job. Ctrl-C leaves them running.\n\n" + exitCodesHelp,
		Example: "  jobherald submit -f migrate.yaml --replace --logs\n" +
			"  kubectl create job now --from cronjob/report --dry-run=client -o yaml | jobherald submit -f -",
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
