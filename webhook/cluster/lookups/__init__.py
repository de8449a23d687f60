"""What rules can ask of a live cluster: watched for the webhook, and listed for an audit."""
