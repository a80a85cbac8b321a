"""Everything that is kept, and how it lies in Redis. docs/storage.md describes the format."""
