"""The `adaptive` model: each host against its own past and against its peers. docs/model.md has the mathematics."""
