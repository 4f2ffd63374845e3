"""Corrections from a cheap level to an expensive one, built from any regressors."""
