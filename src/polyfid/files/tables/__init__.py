"""Tables of runs, as users save them."""
