package event

// HasLog reports whether the container ran until it exited or failed a probe, and its Pod is still there to serve the log.
func (c Cause) HasLog() bool {
	neverStarted := c.Reason == "StartError" || c.Reason == "ContainerCannotRun"
	hasExited := c.ExitCode != nil && !neverStarted
	hasRun := hasExited || c.Reason == "ProbeFailed"
	return hasRun && c.Pod != "" && c.Container != "" && !c.PodGone
}
