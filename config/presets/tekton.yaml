- apiVersion: tekton.dev/v1
  kind: PipelineRun
  succeeded: self.status.conditions.exists(c, c.type == "Succeeded" && c.status == "True")
  failed: self.status.conditions.exists(c, c.type == "Succeeded" && c.status == "False")
  aborted: self.status.conditions.exists(c, c.type == "Succeeded" && c.status == "False" && c.reason == "Cancelled")
  suspended: self.spec.status == "PipelineRunPending"
  reason: self.status.conditions.filter(c, c.type == "Succeeded")[0].reason
  message: self.status.conditions.filter(c, c.type == "Succeeded")[0].message
  startedAt: self.status.startTime
  finishedAt: self.status.completionTime
- apiVersion: tekton.dev/v1
  kind: TaskRun
  succeeded: self.status.conditions.exists(c, c.type == "Succeeded" && c.status == "True")
  failed: self.status.conditions.exists(c, c.type == "Succeeded" && c.status == "False")
  aborted: self.status.conditions.exists(c, c.type == "Succeeded" && c.status == "False" && c.reason == "TaskRunCancelled")
  suspended: self.spec.status == "TaskRunPending"
  reason: self.status.conditions.filter(c, c.type == "Succeeded")[0].reason
  message: self.status.conditions.filter(c, c.type == "Succeeded")[0].message
  startedAt: self.status.startTime
  finishedAt: self.status.completionTime
  pods:
    label: tekton.dev/taskRun
