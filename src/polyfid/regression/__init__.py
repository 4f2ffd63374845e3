"""The linear algebra that all models share."""
