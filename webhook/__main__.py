"""`python -m webhook` is the `admit` command."""

from webhook.cli import main

main()
