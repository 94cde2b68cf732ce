"""Process groups and collectives, on MPI."""
