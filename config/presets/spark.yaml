- apiVersion: sparkoperator.k8s.io/v1beta2
  kind: SparkApplication
  succeeded: self.status.applicationState.state == "COMPLETED"
  failed: self.status.applicationState.state == "FAILED"
  suspended: self.status.applicationState.state in ["SUSPENDING", "SUSPENDED"]
  # Each attempt has a submission of its own, so only the last one names the run.
  run: 'self.status.applicationState.state in ["COMPLETED", "FAILED"] ? self.status.submissionID : ""'
  message: self.status.applicationState.errorMessage
  # After an edit, the status still has the time of the run before.
  startedAt: 'self.status.applicationState.state == "INVALIDATING" ? "" : self.status.lastSubmissionAttemptTime'
  finishedAt: self.status.terminationTime
  pods:
    label: sparkoperator.k8s.io/app-name
    # Spark replaces an executor that it loses.
    selector: spark-role=driver
  schedule:
    kind: ScheduledSparkApplication
    label: sparkoperator.k8s.io/scheduled-app-name
    cron: self.spec.schedule
    timeZone: 'self.spec.timeZone == "Local" ? "" : self.spec.timeZone'
    suspended: self.spec.suspend
    lastRunAt: self.status.lastRun
