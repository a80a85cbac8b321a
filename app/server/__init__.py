"""Running a process: settings, logs, uvicorn and its protocol, and the private Redis."""
