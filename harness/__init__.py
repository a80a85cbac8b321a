"""Real servers, faults and sample data, for both the tests and the benchmarks."""
