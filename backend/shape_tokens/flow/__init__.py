"""Flow matching apart from any network: the path, the solver, and what follows from a denoiser."""
