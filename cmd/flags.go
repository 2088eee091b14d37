package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs that kubectl reads
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/jobherald/jobherald/config"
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

// dnsLabel is a flag that holds a Kubernetes name.
type dnsLabel string

func (l *dnsLabel) String() string { return string(*l) }
func (l *dnsLabel) Type() string   { return "name" }

func (l *dnsLabel) Set(value string) error {
	if value != "" && len(validation.IsDNS1123Label(value)) > 0 {
		return errors.New("give one name, in lower-case letters, digits and inner hyphens")
	}
	*l = dnsLabel(value)
	return nil
}

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	options []string
}

// addChoice registers the flag, with the first option as its default.
func addChoice(command *cobra.Command, name, shorthand, usage string, options ...string) *choice {
	c := &choice{options[0], options}
	command.Flags().VarP(c, name, shorthand, usage)
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(options, cobra.ShellCompDirectiveNoFileComp)))
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.options, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.options, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.options, ", "))
	}
	c.value = value
	return nil
}

// durationFlag takes a duration as the config file does, days included.
type durationFlag struct{ time.Duration }

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) Set(value string) (err error) {
	if d.Duration, err = config.ParseDuration(value); err != nil {
		return fmt.Errorf("it %w", err)
	}
	return nil
}

// stuckAfterFlag takes the place of watch.stuckAfter.
type stuckAfterFlag struct{ durationFlag }

func (f *stuckAfterFlag) register(command *cobra.Command) {
	f.Duration = config.Watch{}.WithDefaults().StuckAfter
	command.Flags().Var(f, "stuck-after", "how long a Job without the jobherald/stuck-after annotation may be unable to move")
}

func (f *stuckAfterFlag) Set(value string) error {
	err := f.durationFlag.Set(value)
	if err == nil && f.Duration == 0 {
		return errors.New("it must be more than 0s")
	}
	return err
}
