"""What a repository deploys: its kustomizations and charts, and what its Flux and Argo CD objects ask for."""
