- apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  succeeded: self.status.conditions.exists(c, c.type == "Completed" && c.status == "True")
  failed: self.status.conditions.exists(c, c.type == "Failed" && c.status == "True")
  suspended: self.spec.suspend
  reason: self.status.conditions.filter(c, c.type in ["Completed", "Failed"] && c.status == "True")[0].reason
  message: self.status.conditions.filter(c, c.type in ["Completed", "Failed"] && c.status == "True")[0].message
  finishedAt: self.status.conditions.filter(c, c.type in ["Completed", "Failed"] && c.status == "True")[0].lastTransitionTime
