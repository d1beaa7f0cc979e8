"""Distances between observations, by which the swarm tells its walkers apart."""
