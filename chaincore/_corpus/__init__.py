"""Takes a corpus from its files to batches and utterances, on one machine or on many.

The commands compute-prob, align and decode share it. It knows nothing of the command line.
"""
