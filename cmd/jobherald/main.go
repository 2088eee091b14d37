// Jobherald tells Slack, NATS and webhooks how Kubernetes Jobs end.
package main

import "github.com/jobherald/jobherald/cmd"

func main() {
	cmd.Main()
}
