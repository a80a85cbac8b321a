"""What a config may say, how it is read, and which changes to it are allowed."""
