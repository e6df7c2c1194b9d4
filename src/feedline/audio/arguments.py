"""The explanations of the parameters that many audio operators share."""

SOUND = {
    "sample_rate": "the rate of the input in samples per second, such as 16000. The operator does not resample to it.",
    "central_freq": "the middle of the band in Hz, at most half the sample rate.",
    "cutoff_freq": "the frequency in Hz at which the damping begins, at most half the sample rate.",
    "Q": "the filter's quality factor, above 0. A higher one makes the band narrower, or the corner sharper.",
    "n_fft": "the number of samples in each frame's Fourier transform. It gives `n_fft // 2 + 1` frequencies.",
    "win_length": "the width of the window in samples, at most `n_fft`. By default it is `n_fft`.",
    "hop_length": "the number of samples from one frame to the next. By default it is half a window.",
    "window": "the `WindowType` that each frame is multiplied by.",
    "pad": "the number of zeros to add at each end of the waveform first.",
    "normalized": "True divides each frame's transform by the Euclidean norm of the window.",
    "center": """True pads the ends, so that frame t is centred on sample `t * hop_length`. With False it starts
        there.""",
    "pad_mode": "the `BorderType` that says how `center` continues the waveform past its ends.",
    "onesided": "True keeps only the frequencies up to half the sample rate. False keeps all `n_fft` of them.",
    "length": "the number of samples in the result. By default it is as many as the frames cover.",
    "n_mels": "the number of mel bands in the result.",
    "f_min": "the lower end of the first mel filter, in Hz.",
    "f_max": "the upper end of the last mel filter, in Hz. By default it is half the sample rate.",
    "norm": "a `NormType`, which says whether the mel filters are scaled to the same area.",
    "mask_value": "the value that the masked places get.",
    "quantization_channels": "the number of different codes, such as 256 for 8 bits.",
}
