"""The posterior of unknown inputs, given measurements."""
