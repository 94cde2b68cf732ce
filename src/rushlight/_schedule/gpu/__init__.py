"""Plans the same kernels for a GPU: `stages` or `scatters` -> `sharing` -> `freeze` -> `plan`."""
