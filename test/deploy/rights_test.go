package deploy

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/test/internal/repo"
)

// rights lists what the bindings give to jobherald/jobherald, each as "NAMESPACE RESOURCE VERB [NAME]".
func rights(t *testing.T, objects []object) (granted []string) {
	t.Helper()
	roles := slices.Concat(all[rbacv1.Role](t, objects, "Role"), all[rbacv1.Role](t, objects, "ClusterRole"))
	for _, binding := range slices.Concat(all[rbacv1.RoleBinding](t, objects, "RoleBinding"), all[rbacv1.RoleBinding](t, objects, "ClusterRoleBinding")) {
		i := slices.IndexFunc(roles, func(role rbacv1.Role) bool {
			return role.Kind == binding.RoleRef.Kind && role.Name == binding.RoleRef.Name && role.Namespace == binding.Namespace
		})
		if i < 0 || !slices.Equal(binding.Subjects, []rbacv1.Subject{{Kind: "ServiceAccount", Name: "jobherald", Namespace: "jobherald"}}) {
			t.Fatalf("this binding has no role, or the wrong subject: %+v", binding)
		}
		for _, rule := range roles[i].Rules {
			for _, resource := range rule.Resources {
				resource = strings.TrimSuffix(resource+"."+strings.Join(rule.APIGroups, ","), ".")
				for _, verb := range rule.Verbs {
					granted = append(granted, strings.Join(append([]string{cmp.Or(binding.Namespace, "*"), resource, verb}, rule.ResourceNames...), " "))
				}
			}
		}
	}
	return slices.Sorted(slices.Values(granted))
}

func reading(namespace string) []string {
	return append(readingKinds(namespace, "jobs.batch", "cronjobs.batch", "pods", "events"), namespace+" namespaces get")
}

func readingKinds(namespace string, resources ...string) (granted []string) {
	for _, resource := range resources {
		granted = append(granted, namespace+" "+resource+" list", namespace+" "+resource+" watch")
	}
	return granted
}

func keepingState(namespace, instance string) []string {
	leases, secrets := namespace+" leases.coordination.k8s.io ", namespace+" secrets "
	configMaps, silences := namespace+" configmaps ", " "+instance+"-silences"
	return []string{
		configMaps + "create", configMaps + "get" + silences, configMaps + "list" + silences, configMaps + "watch" + silences, configMaps + "update" + silences,
		leases + "create", leases + "get " + instance, leases + "update " + instance, leases + "patch " + instance,
		secrets + "get", secrets + "list", secrets + "create", secrets + "delete", secrets + "update " + instance + "-state",
	}
}

func TestRightsFollowTheConfig(t *testing.T) {
	state, logs := keepingState("jobherald", "jobherald"), []string{"* pods/log get"}
	for settings, want := range map[string][][]string{
		`null`:                          {reading("*"), state},
		`{watch: null, instance: null}`: {reading("*"), state},
		`{watch: {namespaces: [], excludeNamespaces: [ci-*]}}`:                      {reading("*"), state},
		`{watch: {namespaces: [b, a, b]}}`:                                          {reading("a"), reading("b"), state},
		`{watch: {namespaces: a}}`:                                                  {reading("a"), state},
		`{watch: {namespaces: [20240101]}}`:                                         {reading("20240101"), state},
		`{watch: {namespaces: [a, ci-1, xy], excludeNamespaces: [ci-*, "[w-z]?"]}}`: {reading("a"), state},
		`{watch: {logLines: 0, progressFromLogs: false}}`:                           {reading("*"), state},
		`{watch: {logLines: "0", progressFromLogs: "false"}}`:                       {reading("*"), state},
		`{watch: {logLines: 20}}`:                                                   {reading("*"), state, logs},
		`{watch: {logLines: "20"}}`:                                                 {reading("*"), state, logs},
		`{watch: {progressFromLogs: true}}`:                                         {reading("*"), state, logs},
		`{watch: {namespaces: [a], logLines: 1}}`:                                   {reading("a"), state, {"a pods/log get"}},
		`{instance: {namespace: elsewhere, name: second}}`:                          {reading("*"), keepingState("elsewhere", "second")},

		`{watch: {workloads: argo}}`:                               {reading("*"), state, readingKinds("*", "workflows.argoproj.io", "cronworkflows.argoproj.io")},
		`{watch: {namespaces: [a], workloads: [trainer, jobset]}}`: {reading("a"), state, readingKinds("a", "trainjobs.trainer.kubeflow.org", "jobsets.jobset.x-k8s.io")},
		`{watch: {workloads: [{apiVersion: example.com/v1, kind: Query, succeeded: self.a, failed: self.b,
		  schedule: {kind: Index, resource: indices, cron: self.c, lastRunAt: self.d}}]}}`: {reading("*"), state, readingKinds("*", "queries.example.com", "indices.example.com")},
	} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			objects := render(t, "config: "+settings)
			want := slices.Sorted(slices.Values(slices.Concat(want...)))
			if diff := gocmp.Diff(want, rights(t, objects)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			for _, o := range objects {
				if o.Namespace == "" && !slices.Contains(want, "* jobs.batch list") {
					t.Errorf("an install for listed namespaces has the cluster-wide %s %s", o.Kind, o.Name)
				}
			}
		})
	}
}

func TestTheChartAndTheDaemonExpectTheSamePlural(t *testing.T) {
	t.Parallel()
	for kind, plural := range map[string]string{"Export": "exports", "Query": "queries", "Replay": "replays", "Batch": "batches", "Box": "boxes", "Pass": "passes"} {
		granted := rights(t, render(t, "config: {watch: {workloads: [{apiVersion: example.com/v1, kind: "+kind+", succeeded: self.a, failed: self.b}]}}"))
		if expected := config.NewObjectType("example.com/v1", kind, "").Resource; expected != plural || !slices.Contains(granted, "* "+plural+".example.com list") {
			t.Errorf("for %s the daemon expects %s, and the chart grants %q", kind, expected, granted)
		}
	}
}

func TestNoWorkloadGetsTheDaemonARightThatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	for _, entry := range []string{`apiVersion: v1, kind: Secret`, `apiVersion: "*/v1", kind: Export`, `apiVersion: example.com/v1, kind: Export, resource: "*"`} {
		if _, err := template(t, "config: {watch: {workloads: [{"+entry+", succeeded: self.a, failed: self.b}]}}"); err == nil {
			t.Errorf("the chart takes %s", entry)
		}
	}
}

// The suites run under the chart's rules. This is what makes them hold for the file too.
func TestRBACFileGrantsWhatTheChartDoes(t *testing.T) {
	// The file serves an instance of any name, so it leaves out the chart's resource names.
	forAnyName := func(granted []string) (general []string) {
		for _, right := range granted {
			general = append(general, strings.Join(strings.Fields(right)[:3], " "))
		}
		return general
	}
	const bindLogs = `---
{kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: jobherald-logs}, subjects: [{kind: ServiceAccount, name: jobherald, namespace: jobherald}]}`
	file := readFile(t, repo.Path("deploy", "rbac.yaml"))
	for values, manifest := range map[string]string{"": file, "config: {watch: {logLines: 1}}": file + bindLogs} {
		if diff := gocmp.Diff(forAnyName(rights(t, render(t, values))), rights(t, parse(t, manifest))); diff != "" {
			t.Errorf("with the values %q, -chart +deploy/rbac.yaml:\n%s", values, diff)
		}
	}
}

func TestWithoutRBACTheConfigMayHoldVariables(t *testing.T) {
	objects := render(t, `{rbac: {create: false}, envFrom: [{configMapRef: {name: a}}], config: {instance: {name: "${NAME}"}, watch: {namespaces: ["${NAMESPACE}"]}}}`)
	if granted := rights(t, objects); len(granted) > 0 {
		t.Errorf("it grants %v", granted)
	}
}
