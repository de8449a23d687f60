"""Telling the API server what to send: the rules and the caBundle of the webhook configurations."""
