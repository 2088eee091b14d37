package harness

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/receiver"
)

// QuickLease is for tests that wait for a Lease to expire.
const QuickLease = "{leaseDuration: 6s, renewDeadline: 5s, retryPeriod: 500ms}"

// Env is one install of jobherald: an account with Roles only, a namespace for Jobs, and a webhook.
type Env struct {
	*testing.T
	Cluster *cluster.Cluster
	// Account is the daemon's. Its namespace holds the Lease and the saved state.
	Account *cluster.Account
	// Namespace is where the test's Jobs go.
	Namespace string
	// Hook receives the events of the sink "hook".
	Hook *receiver.Receiver

	// The next daemon or command starts with the fields below.
	Binary, Kubeconfig string
	// Watch and LeaderElection are the values of those config keys, and Sinks the entries of its list, as YAML.
	Watch, LeaderElection string
	Sinks                 []string
	// ExtraConfig holds further top-level lines of the config.
	ExtraConfig string
	// Environment holds NAME=VALUE pairs.
	Environment []string
}

// New makes the test parallel, and gives it an install on the shared control plane.
func New(t *testing.T) *Env {
	t.Helper()
	t.Parallel()
	return NewOn(t, SharedCluster(t))
}

// NewOn gives the test an install on c, and does not make it parallel.
func NewOn(t *testing.T, c *cluster.Cluster) *Env {
	t.Helper()
	e := &Env{T: t, Cluster: c, Binary: Binary(t)}
	var err error
	e.Account, err = c.NewAccount(e.Context())
	e.Must(err)
	e.Must(e.Account.Grant(e.Context(), cluster.StateRole, e.Account.Namespace))
	e.Namespace, e.Hook, e.Kubeconfig = e.NewNamespace("jobs"), e.NewReceiver(), e.Account.Kubeconfig
	e.WatchNamespaces(e.Namespace)
	e.Sinks = []string{e.Hook.Sink("hook")}
	return e
}

// Must ends the test on an error.
func (e *Env) Must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

// Until polls check until it returns nil.
func (e *Env) Until(what string, check func() error) {
	e.Helper()
	e.Must(await.Until(e.Context(), what, check))
}

// NewNamespace creates a namespace that the daemon may watch.
func (e *Env) NewNamespace(prefix string) string {
	e.Helper()
	namespace, err := e.Cluster.NewNamespace(e.Context(), prefix)
	e.Must(err)
	e.Must(e.Account.Grant(e.Context(), cluster.WatchRole, namespace))
	return namespace
}

// WatchNamespaces replaces the next daemon's watch settings with this list.
func (e *Env) WatchNamespaces(namespaces ...string) {
	e.Watch = "{namespaces: [" + strings.Join(namespaces, ", ") + "]}"
}

// WriteFile returns the path of a new file with that content.
func (e *Env) WriteFile(content string) string {
	e.Helper()
	path := filepath.Join(e.TempDir(), "file")
	e.Must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// WriteConfig returns the path of the next daemon's config.
func (e *Env) WriteConfig() string {
	e.Helper()
	return e.WriteFile(fmt.Sprintf("cluster: test\nlisten: 127.0.0.1:0\nleaderElection: %s\nwatch: %s\nsinks:\n- %s\n%s",
		cmp.Or(e.LeaderElection, "{leaseDuration: 40s, renewDeadline: 30s}"), e.Watch, strings.Join(e.Sinks, "\n- "), e.ExtraConfig))
}

// AddWatchSettings adds settings, such as "stuckAfter: 1s", to the next daemon's watch.
func (e *Env) AddWatchSettings(settings string) {
	e.Watch = strings.TrimSuffix(e.Watch, "}") + ", " + settings + "}"
}
