"""Small models, written out for a reader."""
