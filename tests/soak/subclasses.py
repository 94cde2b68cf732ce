"""Subclasses of each library's `Tensor`. Results must be of the classes that PyTorch's are."""

import torch

import rushlight


class _Passing:
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return super().__torch_function__(function, types, args, kwargs)


class OurPlain(rushlight.Tensor):
    pass


class OurOverriding(_Passing, OurPlain):
    pass


class TheirPlain(torch.Tensor):
    pass


class TheirOverriding(_Passing, TheirPlain):
    pass


OURS = {"Tensor": rushlight.Tensor, "Plain": OurPlain, "Overriding": OurOverriding}
THEIRS = {"Tensor": torch.Tensor, "Plain": TheirPlain, "Overriding": TheirOverriding}
_COUNTERPARTS = {OURS[name]: THEIRS[name] for name in OURS}


def their_class(ours):
    return _COUNTERPARTS[type(ours)]
