"""Models, criteria, policies, chain structure, simulation and errors."""
