"""The request path: who a visitor is, which arm they see, and what they earn it."""
