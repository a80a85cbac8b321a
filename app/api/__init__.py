"""The HTTP interface: routes, access and limits."""
