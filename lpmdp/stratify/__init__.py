"""Whether groups should get separate models."""
