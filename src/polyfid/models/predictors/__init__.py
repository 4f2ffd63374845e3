"""What is stored and evaluated. Nothing here fits anything."""
