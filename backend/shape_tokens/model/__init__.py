"""The networks behind the tokens, and the files that hold them."""
