"""Pure functions of the period table. Leading axes are a batch of independent experiments."""
