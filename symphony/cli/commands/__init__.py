"""One module for each command of symphonyctl, or for a family of them."""
