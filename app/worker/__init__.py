"""One worker's parts and background loops: following the catalog, publishing weights, health."""
