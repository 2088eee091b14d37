package deploy

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/jobherald/jobherald/test/internal/repo"
)

func TestTheChartsCopyOfThePolicyIsCurrent(t *testing.T) {
	want := readFile(t, repo.Path("deploy", "policy", "policy.yaml"))
	if *update {
		writeFile(t, chart, "files/policy.yaml", want)
	}
	if diff := cmp.Diff(readFile(t, chart, "files", "policy.yaml"), want); diff != "" {
		t.Errorf("run `make manifest`; -copy +original:\n%s", diff)
	}
}

func TestTheChartsPolicyDiffersOnlyAsItsValuesSay(t *testing.T) {
	type pair struct {
		Name, BindingName string
		Policy            admissionv1.ValidatingAdmissionPolicySpec
		Binding           admissionv1.ValidatingAdmissionPolicyBindingSpec
	}
	read := func(objects []object) pair {
		policy := only[admissionv1.ValidatingAdmissionPolicy](t, objects, "ValidatingAdmissionPolicy")
		binding := only[admissionv1.ValidatingAdmissionPolicyBinding](t, objects, "ValidatingAdmissionPolicyBinding")
		return pair{policy.Name, binding.Name, policy.Spec, binding.Spec}
	}
	want := read(parse(t, readFile(t, repo.Path("deploy", "policy", "policy.yaml"))))
	if diff := cmp.Diff(want, read(render(t, "admissionPolicy: {enabled: true}"))); diff != "" {
		t.Errorf("-file +chart:\n%s", diff)
	}

	deadline := slices.IndexFunc(want.Policy.Variables, func(v admissionv1.Variable) bool { return v.Name == "requireDeadline" })
	want.Policy.Variables[deadline].Expression, want.Binding.ValidationActions = "true", []admissionv1.ValidationAction{admissionv1.Deny}
	if diff := cmp.Diff(want, read(render(t, "admissionPolicy: {enabled: true, action: Deny, requireDeadline: true}"))); diff != "" {
		t.Errorf("-want +chart:\n%s", diff)
	}
}
