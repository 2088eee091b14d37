package check

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/jobherald/jobherald/config"
)

// Candidate is an object that --job may mean. Workload is nil for a Job.
type Candidate struct {
	Workload        *config.Workload
	Namespace, Name string
}

// Candidates reads [NAMESPACE/][KIND/]NAME, the likeliest first. A workload comes before a Job, since a RayJob's Job has its name.
func Candidates(text, ownNamespace string, workloads []config.Workload) (candidates []Candidate, isValid bool) {
	parts := strings.Split(text, "/")
	name := parts[len(parts)-1]
	add := func(namespace, kind string) {
		if len(validation.IsDNS1123Label(namespace)) > 0 && namespace != ownNamespace {
			return
		}
		for i := range workloads {
			if kind == "" || workloads[i].Type().IsCalled(kind) {
				candidates = append(candidates, Candidate{&workloads[i], namespace, name})
			}
		}
		if kind == "" || config.JobType().IsCalled(kind) {
			candidates = append(candidates, Candidate{nil, namespace, name})
		}
	}
	switch {
	case len(validation.IsDNS1123Subdomain(name)) > 0, parts[0] == "":
	case len(parts) == 1:
		add(ownNamespace, "")
	case len(parts) == 2:
		add(parts[0], "")
		add(ownNamespace, parts[0])
	case len(parts) == 3:
		add(parts[0], parts[1])
	}
	return candidates, len(candidates) > 0
}
