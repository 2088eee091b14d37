package harness

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/jobherald/jobherald/test/internal/cluster"
)

// Allow takes a right such as "list pods".
func (e *Env) Allow(account *cluster.Account, right, namespace string) {
	e.Helper()
	verb, resource, _ := strings.Cut(right, " ")
	group := map[string]string{"jobs": "batch", "cronjobs": "batch"}[resource]
	role, err := e.Cluster.RbacV1().ClusterRoles().Create(e.Context(), &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "api-"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{verb}}},
	}, metav1.CreateOptions{})
	e.Must(err)
	e.Bind(account, role.Name, namespace)
}

// Bind gives the account a ClusterRole in one namespace, or in all if that is empty.
func (e *Env) Bind(account *cluster.Account, role, namespace string) {
	e.Helper()
	meta, ref := metav1.ObjectMeta{GenerateName: "api-"}, rbacv1.RoleRef{Kind: "ClusterRole", Name: role}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: "jobherald"}}
	var err error
	if rbac := e.Cluster.RbacV1(); namespace == "" {
		_, err = rbac.ClusterRoleBindings().Create(e.Context(), &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}, metav1.CreateOptions{})
	} else {
		_, err = rbac.RoleBindings(namespace).Create(e.Context(), &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}, metav1.CreateOptions{})
	}
	e.Must(err)
}
