"""The forms in which users describe a model, one a file. `MDP` exposes each as a class method."""
