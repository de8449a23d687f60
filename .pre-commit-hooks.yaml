- id: admit-check
  name: admit check
  description: Check changed Kubernetes manifests, charts and kustomizations against admission policies.
  entry: admit check --changed
  language: python
  files: \.((ya?ml|json)(\.(j2|jinja2?))?|tpl)$
  # One run sees every file, so that a Namespace can supply labels to the objects beside it.
  require_serial: true
