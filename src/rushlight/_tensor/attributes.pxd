from .._lazy.base cimport TensorBase
