"""Two-dimensional convolution as TensorFlow defines it, in NumPy."""

from chaincore._pickling import publish as _publish
from chaincore.conv._convolve import conv2d, depthwise_conv2d, separable_conv2d
from chaincore.conv._sizes import output_size, padding_sizes

__all__ = ["conv2d", "depthwise_conv2d", "output_size", "padding_sizes", "separable_conv2d"]
_publish(globals())
