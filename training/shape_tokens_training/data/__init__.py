"""Where training shapes come from, and the examples that are cut from them."""
