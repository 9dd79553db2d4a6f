"""Networks that turn a tile into a vector. An encoder is an entry in the catalogue, not a class."""
