# Written by `make manifest`, from config/presets.
argo:
  - {apiVersion: argoproj.io/v1alpha1, resource: workflows}
  - {apiVersion: argoproj.io/v1alpha1, resource: cronworkflows}
jobset:
  - {apiVersion: jobset.x-k8s.io/v1alpha2, resource: jobsets}
ray:
  - {apiVersion: ray.io/v1, resource: rayjobs}
spark:
  - {apiVersion: sparkoperator.k8s.io/v1beta2, resource: sparkapplications}
  - {apiVersion: sparkoperator.k8s.io/v1beta2, resource: scheduledsparkapplications}
tekton:
  - {apiVersion: tekton.dev/v1, resource: pipelineruns}
  - {apiVersion: tekton.dev/v1, resource: taskruns}
trainer:
  - {apiVersion: trainer.kubeflow.org/v1alpha1, resource: trainjobs}
  - {apiVersion: jobset.x-k8s.io/v1alpha2, resource: jobsets}
velero:
  - {apiVersion: velero.io/v1, resource: backups}
  - {apiVersion: velero.io/v1, resource: schedules}
