"""Which experiments exist: their records, and the ways to change them."""
