"""What a long-running process needs: a log, background jobs, health and metrics, and an HTTP listener."""
