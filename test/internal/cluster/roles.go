package cluster

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/repo"
)

// Role is one of the chart's, as helm renders it. Daemons under test get its rules and no more, resource names included.
type Role struct {
	// name tells an account's roles apart.
	name string
	// nameInChart is what the release "jobherald" calls it, with this config.
	nameInChart, config string
}

// The roles of an instance that has the default name.
var (
	WatchRole = Role{"watch", "jobherald-watch.jobherald", "{}"}
	// LogsRole is WatchRole for a config that reads logs.
	LogsRole  = Role{"logs", "jobherald-watch.jobherald", "{watch: {logLines: 1}}"}
	StateRole = StateRoleOf("jobherald")
	// ReviewRole is for api.kubernetes, in all namespaces.
	ReviewRole = Role{"review", "jobherald-api.jobherald", "{api: {kubernetes: true}, sinks: [{name: history, history: {postgres: 'postgres://db/jobs'}}]}"}
)

// WatchRoleWith is WatchRole for a config with these workloads, as a YAML list.
func WatchRoleWith(workloads string) Role {
	return Role{"watch", "jobherald-watch.jobherald", "{watch: {workloads: " + workloads + "}}"}
}

// StateRoleOf reaches the Lease, the head and the silences of that instance only.
func StateRoleOf(instance string) Role {
	name := instance + "-state"
	return Role{name, name, fmt.Sprintf("{instance: {name: %q}}", instance)}
}

var rendered = struct {
	sync.Mutex
	rules map[Role][]rbacv1.PolicyRule
}{rules: map[Role][]rbacv1.PolicyRule{}}

// rules runs helm once for each role.
func (r Role) rules(ctx context.Context) (_ []rbacv1.PolicyRule, err error) {
	rendered.Lock()
	defer rendered.Unlock()
	if rendered.rules[r] == nil {
		rendered.rules[r], err = r.render(ctx)
	}
	return rendered.rules[r], err
}

func (r Role) render(ctx context.Context) ([]rbacv1.PolicyRule, error) {
	helm, err := binaries.Helm(ctx, func(step string) { fmt.Println(step) })
	if err != nil {
		return nil, err
	}
	version, err := binaries.Kubernetes()
	if err != nil {
		return nil, err
	}
	manifest, err := child.OutputWithInput(ctx, "config: "+r.config, []string{"KUBECONFIG=" + os.DevNull}, helm,
		"template", "jobherald", repo.Path("deploy", "helm", "jobherald"), "--namespace", "jobherald",
		"--kube-version", version, "--show-only", "templates/rbac.yaml", "--values", "-")
	if err != nil {
		return nil, err
	}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var found rbacv1.Role
		if err := decoder.Decode(&found); err != nil {
			return nil, fmt.Errorf("looking for the role %s in the chart: %w", r.nameInChart, err)
		}
		if found.Name == r.nameInChart && len(found.Rules) > 0 {
			return found.Rules, nil
		}
	}
}
