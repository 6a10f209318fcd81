"""The frozen values that the steps pass to each other."""
