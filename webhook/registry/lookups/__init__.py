"""The answers to rules' questions about images: `served.py` for the webhook, `background.py` for commands."""
