"""Admit: a validating admission webhook whose policies are YAML with JMESPath."""
