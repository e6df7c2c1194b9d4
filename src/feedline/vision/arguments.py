"""The explanations of the parameters that many image operators share."""

IMAGE = {
    "size": "the (height, width) of the result in pixels, or one number for a square.",
    "prob": "the probability that an image is changed, from 0 to 1.",
    "interpolation": "the `Inter` filter that computes the new pixels, such as `Inter.BICUBIC`.",
    "antialias": """True smooths an image as it shrinks, and gives Pillow's pixels, which most pretrained weights
        expect. False gives OpenCV's pixels, and needs OpenCV.""",
    "resample": "the `Inter` filter that computes the new pixels. ANTIALIAS is not allowed.",
    "fill_value": "the colour of pixels from outside the image: one level from 0 to 255, or (red, green, blue).",
    "padding": """the width of the border in pixels: one number for all sides, (left and right, top and bottom), or
        (left, top, right, bottom).""",
    "padding_mode": "a `Border`, which says what the border holds. Only `Border.CONSTANT` uses `fill_value`.",
    "is_hwc": "True takes images as (height, width, channels), and False as (channels, height, width).",
    "inplace": "accepted and ignored, since an operator never changes its input.",
    "top": "the first row of the region, counted in pixels from 0.",
    "left": "the first column of the region, counted in pixels from 0.",
    "height": "the number of rows of pixels in the region.",
    "width": "the number of columns of pixels in the region.",
    "expand": "True makes the result large enough to hold the whole turned image. False keeps its size.",
    "center": "the (x, y) of the pixel to turn about, instead of the middle. It has no effect with `expand`.",
    "alpha": """the weight is drawn from Beta(alpha, alpha). With 1, all weights are equally likely, and a smaller
        value mostly leaves one of the two images dominant.""",
    "num_magnitude_bins": "the number of steps into which the range of strengths is divided, at least 2.",
}
