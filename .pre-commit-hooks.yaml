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
- id: admit-fix
  name: admit fix
  description: Fix what admission policies find in a commit's Kubernetes manifests, and check what they reach.
  entry: admit fix --changed
  language: python
  types: []
  types_or: [file, symlink]
  require_serial: true
