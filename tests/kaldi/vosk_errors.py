"""Prints how many words Vosk gets wrong: python -m tests.kaldi.vosk_errors MODEL DATA...

It is a program, so that Vosk's OpenFst never meets another in the process of the tests.
"""

import json
import sys

import kaldialign
import numpy as np
import vosk

from chaincore.kaldi import DataFolder

PIECE = 4000  # samples, as in Vosk's own examples


def count_errors(model, data):
    errors = 0
    for key, (samples, rate) in data.items():
        recognizer, results = vosk.KaldiRecognizer(model, rate), []
        for piece in np.split(
            (samples * 32768).astype(np.int16), range(PIECE, len(samples), PIECE)
        ):
            if recognizer.AcceptWaveform(piece.tobytes()):
                results.append(recognizer.Result())
        results.append(recognizer.FinalResult())
        words = [word for result in results for word in json.loads(result)["text"].split()]
        errors += kaldialign.edit_distance(data.transcripts[key].split(), words)["total"]
    return errors


if __name__ == "__main__":
    vosk.SetLogLevel(-1)
    model = vosk.Model(sys.argv[1])
    print(*(count_errors(model, DataFolder(folder)) for folder in sys.argv[2:]))
