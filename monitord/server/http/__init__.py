"""The listening socket, its routes, and who may use them."""
