"""Outputs that sit on a bound, as censored values of a smooth latent function (Tobin, 1958)."""
