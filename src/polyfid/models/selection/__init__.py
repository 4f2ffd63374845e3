"""What the layout of the runs and outputs means for fitting and for trust."""
