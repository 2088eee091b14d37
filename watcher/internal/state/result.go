package state

import "time"

// Result is what the Pods that have succeeded left in their termination logs.
// It is kept only for a Job that asks for its result, or has not been seen yet.
type Result struct {
	// Pods counts them, so that a verdict can tell whether more are to come.
	Pods             int32  `json:"pods"`
	DefaultContainer string `json:"defaultContainer,omitempty"`
	// Messages holds one for each container's name, because which container is the work may not be known yet.
	Messages []TerminationMessage `json:"messages,omitempty"`
}

// TerminationMessage is what one container wrote before it exited with code 0.
type TerminationMessage struct {
	Container string `json:"container"`
	Text      string `json:"text"`
	// Truncated means that it fills the kubelet's limit, and so has probably been cut.
	Truncated bool   `json:"truncated,omitempty"`
	Pod       string `json:"pod"`
	// Index is the Pod's completion index, and 0 outside an Indexed Job.
	Index   int       `json:"index,omitempty"`
	EndedAt time.Time `json:"endedAt"`
}
