NAMES = """
fft.fft fft.fft2 fft.fftn fft.ifft fft.ifft2 fft.ifftn fft.rfft fft.rfft2 fft.rfftn
fft.irfft fft.irfft2 fft.irfftn fft.hfft fft.hfft2 fft.hfftn fft.ihfft fft.ihfft2 fft.ihfftn
fft.fftshift fft.ifftshift stft istft
"""

EXCEPTIONS = [
    (
        name,
        "along a single dimension, PyTorch leaves `out` empty; Rushlight fills it",
        lambda case, failure: case.form == "out" and failure.endswith("[0]"),
    )
    for name in ("fft.ihfft2", "fft.ihfftn")
]
