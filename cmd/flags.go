package cmd

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs that kubectl reads
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher"
)

// clusterFlags find the cluster as kubectl does.
type clusterFlags struct {
	kubeconfig, context string
	namespace           dnsLabel
}

func (f *clusterFlags) register(command *cobra.Command, namespaceUsage string) {
	command.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount)")
	command.Flags().StringVar(&f.context, "context", "", "kubeconfig context")
	command.Flags().VarP(&f.namespace, "namespace", "n", namespaceUsage)
}

// connect returns the cluster and the namespace that kubectl would use. It makes no request.
func (f *clusterFlags) connect() (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	rules.MigrationRules = nil // they would write to the user's home
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
	cluster, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", exitWith(exitCluster,
			errors.New("no cluster is configured; pass --kubeconfig, set KUBECONFIG, or run in a Pod with a ServiceAccount token"))
	}
	var namespace string
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", exitWith(exitCluster, fmt.Errorf("cannot use the kubeconfig: %w; check --kubeconfig, KUBECONFIG and --context", err))
	}
	cluster.UserAgent = "jobherald/" + buildInfo().version
	cluster.Wrap(limitReadAhead)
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

// local is for a command that reads no config file, and keeps to the context's namespace unless -A is given.
func (f *scopeFlags) local() (opts watcher.Options, err error) {
	if opts.Config, err = config.Load("", nil); err != nil {
		return opts, err
	}
	if err := f.apply(&opts.Config.Watch); err != nil {
		return opts, err
	}
	var namespace string
	if opts.Cluster, namespace, err = f.connect(); !f.all {
		opts.Config.Watch.Namespaces = []string{namespace}
	}
	return opts, err
}

// where describes the namespaces of what local returned.
func where(opts watcher.Options) string {
	if namespaces := opts.Config.Watch.Namespaces; len(namespaces) > 0 {
		return "namespace " + namespaces[0]
	}
	return "all namespaces"
}

// instanceFlags find a daemon's Lease and saved state.
type instanceFlags struct {
	clusterFlags
	configPath string
	name       dnsLabel
}

func (f *instanceFlags) register(command *cobra.Command) {
	f.clusterFlags.register(command, "namespace of the daemon's Lease and saved state")
	command.Flags().StringVar(&f.configPath, "config", "", "the daemon's config file, of which only instance is used")
	command.Flags().Var(&f.name, "instance", `the daemon's instance.name (default "jobherald")`)
}

func (f *instanceFlags) locate() (*rest.Config, config.Instance, error) {
	cfg, err := config.Load(f.configPath, nil)
	if err != nil {
		return nil, config.Instance{}, exitWith(exitUsage, err)
	}
	cluster, namespace, err := f.connect()
	return cluster, config.Instance{
		Namespace: cmp.Or(string(f.namespace), cfg.Instance.Namespace, namespace),
		Name:      cmp.Or(string(f.name), cfg.Instance.Name),
	}, err
}

func configIsAFlag(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; a config file goes after --config", args[0])
	}
	return nil
}
