"""From a Pyomo model to a matrix, and from there to a solver. Nothing here knows of MDPs."""
