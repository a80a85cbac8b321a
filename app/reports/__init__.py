"""Reading stored counts and units for analysts."""
