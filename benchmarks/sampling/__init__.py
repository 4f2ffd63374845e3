"""Problems with many inputs, and PyApprox on them."""
