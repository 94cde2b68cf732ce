"""Collectives with gradients."""

from . import functional as functional
from .functional import *
