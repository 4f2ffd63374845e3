"""Which parts of the modelling core pay, on textbook problems and the designs that engineers bring."""
