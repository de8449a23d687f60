- id: admit-check
  name: admit check
  description: Check the Kubernetes objects that a commit's files reach against admission policies.
  entry: admit check --changed
  language: python
  # A generator or a chart can read a file of any type, and a link can be a manifest.
  types: []
  types_or: [file, symlink]
  # One run sees every file, so that a Namespace can supply labels to the objects beside it.
  require_serial: true
