from opinfo.accuracy import RESIZED_OUT, is_only_rounding_of_integers, is_only_strides_of_out

NAMES = """
fft.fft fft.fft2 fft.fftn fft.ifft fft.ifft2 fft.ifftn fft.rfft fft.rfft2 fft.rfftn
fft.irfft fft.irfft2 fft.irfftn fft.hfft fft.hfft2 fft.hfftn fft.ihfft fft.ihfft2 fft.ihfftn
fft.fftshift fft.ifftshift stft istft
"""


def writes_one_dimension(case, text):
    dims = case.sample.kwargs.get("dim", case.sample.kwargs.get("s", case.sample.input.shape))
    return "out" in case.form and (isinstance(dims, int) or len(dims) == 1)


EXCEPTIONS = [
    (name, "along a single dimension, PyTorch leaves `out` unwritten", writes_one_dimension)
    for name in ("fft.ihfft2", "fft.ihfftn")
]
EXCEPTIONS += [
    (name, RESIZED_OUT, is_only_strides_of_out) for name in NAMES.split() if name.startswith("fft.")
]
EXCEPTIONS += [("fft.hfft2", "its steps are rounded otherwise", is_only_rounding_of_integers)]

GRADIENT_EXCEPTIONS = [
    (
        "stft",
        "PyTorch frames a signal by its memory, so an expanded one's points get equal gradients",
        lambda case, text: (
            case.form == "expanded"
            and case.sample.kwargs.get("center") is False
            and "not close" in text
        ),
    ),
]
