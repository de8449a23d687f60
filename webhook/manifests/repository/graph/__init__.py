"""Which entry points a repository has: from a survey of its files, through its deployers, to the pieces to judge."""
