"""Solvers that can be run on any mesh, for the study of the limit of zero mesh size."""
