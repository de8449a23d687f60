"""From files, bundled names and custom resources to a policy set."""
