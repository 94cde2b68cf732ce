"""Runs an op on tensors that hold junk. Their real elements can be reached only through a prim."""

from torch.utils._pytree import tree_map

from rushlight._lazy.base import Storage, TensorBase, over
from rushlight._prims.calls import PRIMS, Interceptor, invoke

JUNK = 0xA5


def _follow(tensor, storage, model):
    tensor._storage, tensor._spec = storage, model._spec
    tensor._offset, tensor._signs = model._offset, model._signs


class Decoys(Interceptor):
    """Gives each prim the real operands, and the op decoys of the results."""

    def __init__(self):
        super().__init__()
        self._real, self._decoy = {}, {}  # Storages, each by the other.

    def _decoy_of(self, storage):
        decoy = self._decoy.setdefault(storage, Storage.__new__(Storage))
        value = storage.value
        if decoy not in self._real or decoy.value.nbytes != value.nbytes:
            decoy.value = value.device.allocate(value.nbytes)
            decoy.value.memory[:] = JUNK
        self._real[decoy] = storage
        return decoy

    def _real_of(self, decoy):
        assert decoy in self._real, "a tensor was not made by a prim"
        assert (decoy.value.memory == JUNK).all(), "a tensor was written without a prim"
        return self._real[decoy]

    def across(self, function, arguments, inwards, outwards):
        """Call a function on counterparts of its arguments, and bring back all that it did."""
        pairs = {}

        def counterpart(thing, storage_for):
            if isinstance(thing, Storage):
                return storage_for(thing)
            if not isinstance(thing, TensorBase):
                return thing
            if id(thing) not in pairs:
                other = over(thing._storage, thing._spec)
                _follow(other, storage_for(thing._storage), thing)
                pairs[id(thing)], pairs[id(other)] = other, thing
            return pairs[id(thing)]

        given = tree_map(lambda each: counterpart(each, inwards), arguments)
        passed = [each for each in pairs.values() if isinstance(each, TensorBase)][::2]
        result = function(*given)
        for each in passed:
            _follow(pairs[id(each)], outwards(each._storage), each)
        for storage in list(self._decoy):
            self._decoy_of(storage)  # It may have grown.
        return tree_map(lambda each: counterpart(each, outwards), result)

    def handle(self, call, operands):
        assert PRIMS[call.prim.name] is call.prim
        return self.across(
            lambda *real: invoke(call, list(real)), operands, self._real_of, self._decoy_of
        )


def with_decoys(function, *args, **kwargs):
    decoys = Decoys()

    def intercepted(args, kwargs):
        with decoys:
            return function(*args, **kwargs)

    return decoys.across(intercepted, [args, kwargs], decoys._decoy_of, decoys._real_of)
