package event

import "strings"

// IsSuccess reports whether the event says that the work has succeeded. That is every JobSucceeded but that of a child, or of a RayJob's Job.
func (e Event) IsSuccess() bool {
	return e.Type == JobSucceeded && (e.Data.Job == nil || !e.Data.Job.Child && !e.Data.Job.Owner.IsRayJob())
}

// IsRayJob reports whether the owner, which may be nil, is KubeRay's RayJob. Its Job only submits a Ray program
// and follows the log, so it completes also when that program has failed.
func (o *Owner) IsRayJob() bool {
	return o != nil && o.Kind == "RayJob" && strings.HasPrefix(o.APIVersion, "ray.io/")
}
