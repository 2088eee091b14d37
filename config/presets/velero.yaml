- apiVersion: velero.io/v1
  kind: Backup
  # The phase Deleting replaces the verdict, which the other fields still show.
  succeeded: self.status.phase == "Completed" || self.status.phase == "Deleting" && has(self.status.completionTimestamp)
  failed: >-
    self.status.phase in ["Failed", "PartiallyFailed", "FailedValidation"] ||
    self.status.phase == "Deleting" && (has(self.status.failureReason) || has(self.status.validationErrors) ||
    self.status.errors > 0 || self.status.backupItemOperationsFailed > 0)
  aborted: >-
    self.status.phase == "Deleting" &&
    !has(self.status.completionTimestamp) && !has(self.status.failureReason) && !has(self.status.validationErrors)
  reason: self.status.phase
  message: >-
    has(self.status.failureReason) ? self.status.failureReason :
    has(self.status.validationErrors) ? self.status.validationErrors.join("; ") :
    has(self.status.errors) ? "it had " + string(self.status.errors) + (self.status.errors == 1 ? " error" : " errors") :
    "it had failed item operations: " + string(self.status.backupItemOperationsFailed)
  startedAt: self.status.startTimestamp
  finishedAt: self.status.completionTimestamp
  schedule:
    kind: Schedule
    label: velero.io/schedule-name
    cron: self.spec.schedule
    suspended: self.spec.paused
    lastRunAt: >-
      has(self.status.lastSkipped) && (!has(self.status.lastBackup) || self.status.lastSkipped > self.status.lastBackup) ?
      self.status.lastSkipped : self.status.lastBackup
    template: self.spec.template.metadata
