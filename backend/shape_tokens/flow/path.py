"""The path `x_t = t x_1 + (1 - t) noise`, and the same path seen as `y = x_1 + sigma noise`.

With `y = x_t / t` and `sigma = (1 - t) / t`, a velocity `v(x_t, t)` and a denoiser `D(y, sigma) = E[x_1 | y]`
say the same thing, so a model may learn either.
"""

from collections.abc import Callable

from torch import Tensor

Velocity = Callable[[Tensor, float], Tensor]  # the rate of change of points [n, 3], in t or in sigma
Denoiser = Callable[[Tensor, float], Tensor]


def along_path(clean: Tensor, noise: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
    """The point at time `t` between `noise` and `clean`, and its velocity."""
    return t * clean + (1 - t) * noise, clean - noise


def denoiser_of(velocity: Velocity) -> Denoiser:
    def denoise(y: Tensor, sigma: float) -> Tensor:
        t = 1 / (1 + sigma)
        return t * y + (1 - t) * velocity(t * y, t)

    return denoise


def slope_of(denoise: Denoiser) -> Velocity:
    """`dy/dsigma`. Its paths are nearly straight, so it needs far fewer steps than `dx/dt`."""
    return lambda y, sigma: (y - denoise(y, sigma)) / sigma
