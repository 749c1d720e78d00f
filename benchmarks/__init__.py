"""Each benchmark runs a peer beside monitord and prints rows of the table in docs/benchmarks.md."""
