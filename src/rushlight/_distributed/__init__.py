"""Process groups and collectives, on MPI. Nothing here imports mpi4py until ranks must meet."""
