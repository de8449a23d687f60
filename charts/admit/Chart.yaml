apiVersion: v2
name: admit
description: A validating admission webhook whose policies are YAML with JMESPath
type: application
version: 0.1.0
appVersion: 0.1.0
# Match conditions on webhooks, and aggregated discovery.
kubeVersion: ">=1.28.0-0"
keywords: [admission, policy, jmespath, webhook]
