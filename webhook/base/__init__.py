"""What every package uses: JSON data and paths into it, input errors, safe text and small caches."""
