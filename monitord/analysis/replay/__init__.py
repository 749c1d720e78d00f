"""`monitord replay`: the daemon's engine over past samples."""
