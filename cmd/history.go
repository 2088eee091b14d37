package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/flagvalue"
	"github.com/jobherald/jobherald/cmd/internal/historyreport"
	"github.com/jobherald/jobherald/cmd/internal/kubeconfig"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/config"
)

const historyHelp = `List runs, the newest first. It asks the API of run or serve, and not the cluster. SERIES is the
name of a CronJob or another series, or NAMESPACE/NAME. Put the API's token in JOBHERALD_TOKEN.

An unfinished run shows its duration so far, and a success that took far more or less than those
before it is marked slow or fast. A cause is "(withheld)" if the token lacks the rights to it, which
a line on standard error then names. Finding no runs is no error.`

type historyFlags struct {
	scopeFlags
	server, cluster, kind, cause, since, until string
	outcomes                                   []string
	limit                                      int
}

func newHistory() *cobra.Command {
	var f historyFlags
	command := &cobra.Command{
		Use:     "history [SERIES]",
		Short:   "List past runs",
		Long:    historyHelp,
		Example: "  jobherald history -A --since 12h\n  jobherald history backup -n billing --outcome failed --server https://jobs.example.com",
		Args:    cobra.MaximumNArgs(1),
	}
	f.register(command, "namespace of the runs (default: the context's, or all if there is no kubeconfig)")
	command.Flag("all-namespaces").Usage = "list the runs of all namespaces that the token opens"
	command.Flag("selector").Usage = "list only Jobs with these labels, such as team=billing"
	flags := command.Flags()
	flags.StringVar(&f.server, "server", "", "the API's `URL` (default $JOBHERALD_SERVER, or "+historyreport.LocalServer+")")
	flags.StringVar(&f.cluster, "cluster", "", "list only this cluster's runs")
	flags.StringVar(&f.kind, "kind", "", "list only runs of this kind of series, such as CronJob or Job")
	flags.StringVar(&f.cause, "cause", "", `list only runs with this cause, such as OOMKilled or "Error, exit code 1"`)
	flags.StringVar(&f.since, "since", "", "list only runs that were going then or later: a duration such as 12h, a date in UTC, or a time such as 2026-03-01T00:00:00Z")
	flags.StringVar(&f.until, "until", "", "list only runs created before then, written like --since")
	flags.StringSliceVar(&f.outcomes, "outcome", nil, "list only runs that are succeeded, failed, aborted, unknown or unfinished; may be repeated")
	flags.IntVar(&f.limit, "limit", 100, "how many runs to list at most; 0 lists all")
	output := flagvalue.AddEnum(command, "output", "o", "json prints one run a line", termui.FormatText, termui.FormatJSON)
	command.RunE = func(command *cobra.Command, args []string) error {
		query, err := f.query(args)
		if err != nil {
			return err
		}
		err = historyreport.Print(command.Context(), query, output.Value)
		if command.Context().Err() != nil {
			return exit.With(exit.Interrupted, errors.New("interrupted"))
		}
		return err
	}
	return command
}

func queryOf(server string) (historyreport.Query, error) {
	query := historyreport.Query{Server: server, Token: strings.TrimSpace(os.Getenv("JOBHERALD_TOKEN")), Filters: url.Values{}}
	if err := config.CheckURL(server); err != nil {
		return query, fmt.Errorf("--server: it %w", err)
	}
	return query, nil
}

func (f *historyFlags) query(args []string) (historyreport.Query, error) {
	query, err := queryOf(cmp.Or(f.server, os.Getenv("JOBHERALD_SERVER"), historyreport.LocalServer))
	if err != nil {
		return query, err
	}
	if f.limit < 0 {
		return query, errors.New("--limit: it must be 0 or more")
	}
	query.Limit = f.limit
	argument := strings.Join(args, "")
	namespace, series, err := f.locate(argument)
	query.IsDefaultNamespace = f.namespace == "" && !strings.Contains(argument, "/")
	for name, value := range map[string]string{
		"cluster": f.cluster, "namespace": namespace, "series": series, "selector": f.selector, "since": f.since, "until": f.until,
		"kind": f.kind, "cause": f.cause, "outcome": strings.Join(f.outcomes, ","),
	} {
		if value != "" {
			query.Filters.Set(name, value)
		}
	}
	return query, err
}

// locate gives an empty namespace for all.
func (f *historyFlags) locate(argument string) (namespace, series string, err error) {
	namespace, series, hasNamespace := strings.Cut(argument, "/")
	lacksAPart := namespace == "" || series == ""
	contradictsFlag := f.namespace != "" && string(f.namespace) != namespace
	switch {
	case hasNamespace && lacksAPart:
		return "", "", fmt.Errorf("%q names no series; write it like backup or billing/backup", argument)
	case hasNamespace && contradictsFlag:
		return "", "", fmt.Errorf("%q is not in the namespace of -n; name the namespace once", argument)
	case hasNamespace:
		return namespace, series, nil
	case f.all:
		return "", argument, nil
	case f.namespace != "":
		return string(f.namespace), argument, nil
	}
	_, namespace, err = kubeconfig.Load(f.kubeconfig, f.context)
	if errors.Is(err, kubeconfig.ErrNoCluster) {
		return "", argument, nil
	}
	return namespace, argument, exit.With(exit.Usage, err)
}
