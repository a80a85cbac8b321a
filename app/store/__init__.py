"""The data format in Redis, and the scripts that read and write it."""
