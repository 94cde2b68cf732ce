"""Tensors, the values behind them, and when their work runs. It knows no particular device."""
