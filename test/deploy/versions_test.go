package deploy

import (
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/binaries"
)

func TestTheChartRefusesOnlyWhatAKubernetesVersionLacks(t *testing.T) {
	const policy = "admissionPolicy: {enabled: true}"
	for _, c := range []struct{ version, values, wantError string }{
		{"1.27.16", "", "requires kubeVersion: >=1.28.0-0"},
		{"1.28.0-gke.100", "", ""},
		{"1.29.4", policy, "admissionPolicy.enabled needs Kubernetes 1.30 or newer"},
		{"1.30.0-eks-1", policy, ""},
	} {
		_, err := run(t, binaries.Helm, c.values, "template", "jobherald", chart, "--kube-version", c.version, "--values", "-")
		if (err == nil) != (c.wantError == "") || err != nil && !strings.Contains(err.Error(), c.wantError) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
