- apiVersion: ray.io/v1
  kind: RayJob
  succeeded: self.status.jobDeploymentStatus == "Complete" && self.status.jobStatus == "SUCCEEDED"
  # Older operators call a deployment complete whose program has failed.
  failed: >-
    self.status.jobDeploymentStatus in ["Failed", "ValidationFailed"] ||
    self.status.jobDeploymentStatus == "Complete" && self.status.jobStatus == "FAILED"
  aborted: self.status.jobDeploymentStatus == "Complete" && self.status.jobStatus == "STOPPED"
  suspended: self.status.jobDeploymentStatus in ["Suspending", "Suspended"]
  reason: self.status.reason
  # Ray appends the end of the program's log, which leaves the cluster only with watch.logLines.
  message: self.status.message.split(", last available logs")[0]
  startedAt: self.status.startTime
  finishedAt: self.status.endTime
  pods:
    label: ray.io/cluster
    # A cluster that several RayJobs share belongs to none of them.
    value: 'has(self.spec.clusterSelector) ? "" : self.status.rayClusterName'
    needsAll: self.status.jobDeploymentStatus == "Initializing"
