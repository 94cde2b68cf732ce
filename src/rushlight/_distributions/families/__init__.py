"""The distributions themselves, grouped by the sets that they live on."""
