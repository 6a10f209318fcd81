"""Git, trees, diffs, processes and the store. Nothing here knows what a review is."""
