package cmd

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/flagvalue"
	"github.com/jobherald/jobherald/cmd/internal/kubeconfig"
	"github.com/jobherald/jobherald/cmd/internal/logging"
	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher"
)

// clusterFlags find the cluster as kubectl does.
type clusterFlags struct {
	kubeconfig, context string
	namespace           flagvalue.DNSLabel
}

func (f *clusterFlags) register(command *cobra.Command, namespaceUsage string) {
	f.registerKubeconfig(command)
	command.Flags().VarP(&f.namespace, "namespace", "n", namespaceUsage)
}

func (f *clusterFlags) registerKubeconfig(command *cobra.Command) {
	command.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount)")
	command.Flags().StringVar(&f.context, "context", "", "kubeconfig context")
}

// connect returns the cluster and the namespace that kubectl would use. It makes no request.
func (f *clusterFlags) connect() (*rest.Config, string, error) {
	cluster, namespace, err := kubeconfig.Load(f.kubeconfig, f.context)
	if err != nil {
		return nil, "", exit.With(exit.Cluster, err)
	}
	cluster.UserAgent = "jobherald/" + buildInfo().version
	return cluster, cmp.Or(string(f.namespace), namespace), nil
}

// scopeFlags choose the Jobs, and take the place of the config file's choice.
type scopeFlags struct {
	clusterFlags
	all      bool
	selector string
}

func (f *scopeFlags) register(command *cobra.Command, namespaceUsage string) {
	f.clusterFlags.register(command, namespaceUsage)
	command.Flags().BoolVarP(&f.all, "all-namespaces", "A", false, "watch all namespaces")
	command.Flags().StringVarP(&f.selector, "selector", "l", "", "report only Jobs with these labels, such as team=billing")
}

func (f *scopeFlags) apply(watch *config.Watch) error {
	if _, err := labels.Parse(f.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	watch.Selector = cmp.Or(f.selector, watch.Selector)
	if f.all {
		watch.Namespaces = nil
	} else if f.namespace != "" {
		if watch.ExcludeNamespaces.Match(string(f.namespace)) {
			return fmt.Errorf("watch.excludeNamespaces covers -n %s, which leaves nothing to watch", f.namespace)
		}
		watch.Namespaces = []string{string(f.namespace)}
	}
	return nil
}

// localOptions are for a command that reads no config file, and keeps to the context's namespace unless -A is given.
func (f *scopeFlags) localOptions() (opts watcher.Options, err error) {
	opts.Config = config.Defaults()
	if err := f.apply(&opts.Config.Watch); err != nil {
		return opts, err
	}
	var namespace string
	opts.Cluster, namespace, err = f.connect()
	if !f.all {
		opts.Config.Watch.Namespaces = []string{namespace}
	}
	return opts, err
}

// describeNamespaces puts the namespaces of localOptions into words.
func describeNamespaces(opts watcher.Options) string {
	if namespaces := opts.Config.Watch.Namespaces; len(namespaces) > 0 {
		return "namespace " + namespaces[0]
	}
	return "all namespaces"
}

// instanceFlags find a daemon's Lease and saved state.
type instanceFlags struct {
	clusterFlags
	configPath string
	name       flagvalue.DNSLabel
}

func (f *instanceFlags) register(command *cobra.Command) {
	f.clusterFlags.register(command, "namespace of the daemon's Lease and saved state")
	command.Flags().StringVar(&f.configPath, "config", "", "the daemon's config file, of which only instance is used")
	command.Flags().Var(&f.name, "instance", `the daemon's instance.name (default "jobherald")`)
}

func (f *instanceFlags) locate() (*rest.Config, config.Instance, error) {
	cfg, err := config.Options{}.Load(f.configPath, nil)
	if err != nil {
		return nil, config.Instance{}, exit.With(exit.Usage, err)
	}
	cluster, namespace, err := f.connect()
	return cluster, config.Instance{
		Namespace: cmp.Or(string(f.namespace), cfg.Instance.Namespace, namespace),
		Name:      cmp.Or(string(f.name), cfg.Instance.Name),
	}, err
}

// registerLogFlags is for a command that stays up. Call what it returns once the flags are parsed.
func registerLogFlags(command *cobra.Command) (newLog func() *slog.Logger) {
	format := flagvalue.AddEnum(command, "log-format", "", "auto is text on a terminal, and JSON elsewhere", logging.Auto, logging.Text, logging.JSON)
	level := flagvalue.AddEnum(command, "log-level", "", "the least severe level that is logged", "info", "debug", "warn", "error")
	return func() *slog.Logger { return logging.New(format.Value, logging.Levels[level.Value]) }
}

// refuseArgs is for a command that takes --config, since an argument is then most likely that file.
func refuseArgs(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; a config file goes after --config", args[0])
	}
	return nil
}
