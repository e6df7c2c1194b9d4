"""The image kernel: decoding, geometry and pointwise operators as one native call."""
