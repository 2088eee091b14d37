- apiVersion: argoproj.io/v1alpha1
  kind: Workflow
  succeeded: self.status.phase == "Succeeded"
  failed: self.status.phase in ["Failed", "Error"]
  aborted: self.status.phase == "Failed" && self.spec.shutdown != ""
  suspended: self.spec.suspend
  # argo retry sets the start time anew.
  run: self.status.startedAt
  message: self.status.message
  startedAt: self.status.startedAt
  finishedAt: self.status.finishedAt
  pods:
    label: workflows.argoproj.io/workflow
  schedule:
    kind: CronWorkflow
    label: workflows.argoproj.io/cron-workflow
    cron: 'has(self.spec.schedule) && self.spec.schedule != "" ? self.spec.schedule : self.spec.schedules'
    timeZone: self.spec.timezone
    suspended: self.spec.suspend || self.status.phase == "Stopped"
    conditional: self.spec.when != ""
    lastRunAt: self.status.lastScheduledTime
    template: self.spec.workflowMetadata
