// Package kubeconfig finds the cluster as kubectl does.
//
// It imports no other package of jobherald.
package kubeconfig

import (
	"errors"
	"fmt"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs that kubectl reads
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrNoCluster means that there is no kubeconfig, and no Pod around the process.
var ErrNoCluster = errors.New("no cluster is configured; pass --kubeconfig, set KUBECONFIG, or run in a Pod with a ServiceAccount token")

// Load returns the cluster and the namespace that kubectl would use. path and context may be empty. It makes no request.
func Load(path, context string) (*rest.Config, string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	rules.MigrationRules = nil // they would write to the user's home
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	cluster, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", ErrNoCluster
	}
	var namespace string
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %w; check --kubeconfig, KUBECONFIG and --context", err)
	}
	cluster.Wrap(limitReadAhead)
	return cluster, namespace, nil
}
