"""From audio to a network's inputs: features, CMVN and online i-vectors."""
