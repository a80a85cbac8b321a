"""banditd: a multi-armed bandit service."""
