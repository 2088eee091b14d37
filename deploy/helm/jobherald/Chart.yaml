apiVersion: v2
name: jobherald
description: Tells chat, mail, pagers, NATS and webhooks how your Kubernetes Jobs end
type: application
# The release workflow sets both. "dev" is the tag that `make image` gives.
version: 0.1.0
appVersion: dev
# Tested on 1.29 to 1.34. It also installs on 1.28 and after 1.34, where no test runs. admissionPolicy needs 1.30.
kubeVersion: ">=1.28.0-0"
keywords: [job, cronjob, notifications, cloudevents, slack, msteams, email, pagerduty, alertmanager, nats, webhook]
