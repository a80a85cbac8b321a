"""What banditd does: assign, reward, publish weights, apply config and report."""
