package event

// HasLog reports whether the container ran and ended by itself, and its Pod is still there to serve the log.
func (c Cause) HasLog() bool {
	hasRun := c.ExitCode != nil && c.Reason != "StartError" && c.Reason != "ContainerCannotRun"
	return hasRun && c.Pod != "" && c.Container != "" && !c.PodGone
}
