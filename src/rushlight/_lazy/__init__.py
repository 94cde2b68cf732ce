"""Tensors, the values behind them, and when their work runs. It knows devices by their interface."""
