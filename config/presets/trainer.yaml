- apiVersion: trainer.kubeflow.org/v1alpha1
  kind: TrainJob
  succeeded: self.status.conditions.exists(c, c.type == "Complete" && c.status == "True")
  failed: self.status.conditions.exists(c, c.type == "Failed" && c.status == "True")
  suspended: self.spec.suspend
  reason: self.status.conditions.filter(c, c.type in ["Complete", "Failed"] && c.status == "True")[0].reason
  message: self.status.conditions.filter(c, c.type in ["Complete", "Failed"] && c.status == "True")[0].message
  finishedAt: self.status.conditions.filter(c, c.type in ["Complete", "Failed"] && c.status == "True")[0].lastTransitionTime
# A TrainJob's Jobs belong to its JobSet.
- jobset
