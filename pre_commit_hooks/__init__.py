"""The entry points: what a hook runner's environment means."""

import gc

# A run is short and makes few cycles. Collecting them, during imports above all, would cost a tenth of it.
gc.set_threshold(100_000)
