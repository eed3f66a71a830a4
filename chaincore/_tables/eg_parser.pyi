from chaincore._tables.example import ChainExample
from chaincore._tables.stream import Stream

def read_example(stream: Stream) -> ChainExample:
    """An eg with an empty key."""
