"""The work behind `pumice bench`.

It is outside the `pumice` package so that the other back end's process never registers Vulkan.
"""
