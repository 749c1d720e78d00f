"""How well monitord and its peers find labelled incidents. docs/detection.md gives the method."""
