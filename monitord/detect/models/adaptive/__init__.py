"""The `adaptive` model: each series against its own past and its peers. docs/model.md has the mathematics."""
