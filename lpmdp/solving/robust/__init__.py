"""Problems in which nature picks the model from an ambiguity set."""
