package cluster

import (
	"bytes"
	"encoding/json"
	"os"
)

// The control plane, the kubelet and the tests all act as admin, so the log holds only what is under test.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
`

func (c *Cluster) keepAuditLog(policy string) error {
	c.apiFlags = append(c.apiFlags, "--audit-policy-file", c.file("audit.yaml"), "--audit-log-path", c.AuditLog(), "--audit-log-maxsize", "10000")
	return os.WriteFile(c.file("audit.yaml"), []byte(policy), 0o600)
}

// AuditLog is the path of the API server's audit log.
func (c *Cluster) AuditLog() string { return c.file("audit.log") }

// Request is an entry of the API server's audit log.
type Request struct {
	Verb           string
	RequestURI     string
	User           struct{ Username string }
	ObjectRef      struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
}

// RequestsBy returns what a ServiceAccount has asked of the API server so far. It needs a real node.
func (c *Cluster) RequestsBy(namespace, account string) ([]Request, error) {
	log, err := os.ReadFile(c.AuditLog())
	if err != nil {
		return nil, err
	}
	var requests []Request
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) { // the last line may be half written
		var request Request
		if err := json.Unmarshal(line, &request); err != nil {
			return nil, err
		}
		if request.User.Username == "system:serviceaccount:"+namespace+":"+account {
			requests = append(requests, request)
		}
	}
	return requests, nil
}
