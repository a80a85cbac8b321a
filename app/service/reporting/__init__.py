"""What analysts read: reports, history, exports and cumulative impact."""
