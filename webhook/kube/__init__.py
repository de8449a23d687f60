"""What Kubernetes values mean: kinds, workloads, selectors, quantities, images."""
