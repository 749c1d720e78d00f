"""`monitord inspect`: each feature's distribution."""
