"""The files of a repository: where it starts, what git ignores or the user excludes, and its earlier commits."""
