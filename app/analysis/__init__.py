"""What counts say: the report, the verdict, history and impact. No I/O."""
