"""A catalogue of models, one problem family a file."""
