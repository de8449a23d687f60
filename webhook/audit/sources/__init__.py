"""Where an audit gets its objects: a cluster, or dumps of one."""
