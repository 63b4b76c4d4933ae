from crfcore._kernels.interface import *  # noqa: F403
