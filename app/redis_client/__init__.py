"""Reaching Redis: connections, topology, batching and replicas. It knows no data format."""
