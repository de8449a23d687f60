"""The parts of the server that need a cluster. Nothing here is imported unless `admit serve` is given one."""
