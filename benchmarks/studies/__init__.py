"""How accurate and how honest the methods are. The methods pages quote these."""
