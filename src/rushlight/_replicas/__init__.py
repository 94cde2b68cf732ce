"""Models that have a copy on each rank: `DistributedDataParallel` and what it needs."""
