"""Where training shapes come from, and how they become batches."""
