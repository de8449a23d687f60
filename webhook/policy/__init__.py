"""The front end for Admit's own policy format."""
