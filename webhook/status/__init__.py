"""`admit status`: what a cluster's installation of Admit enforces, and whether it is in working order."""
