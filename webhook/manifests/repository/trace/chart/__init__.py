"""Matches the fields of a rendered object with the lines of its template and of the values."""
