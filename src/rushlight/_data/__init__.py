"""`rushlight.utils.data`. A batch goes from `samplers` through `fetching` and `collation`.

With workers, `crew` sends its indices to `worker`, and it comes back by `parcels` over a `channel`.
"""
