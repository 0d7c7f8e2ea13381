"""Trajectories, counts and the models fitted to them."""
