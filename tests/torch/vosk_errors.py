"""Prints how many words Vosk gets wrong: python -m tests.torch.vosk_errors MODEL DATA

It is a program, since importing vosk never returns in a process that has loaded another OpenFst.
"""

import json
import sys

import kaldialign
import numpy as np
import vosk

from chaincore.kaldi import DataFolder


def count_errors(folder, data_folder):
    model, data, errors = vosk.Model(folder), DataFolder(data_folder), 0
    for key, (samples, rate) in data.items():
        recognizer, results = vosk.KaldiRecognizer(model, rate), []
        if recognizer.AcceptWaveform((samples * 32768).astype(np.int16).tobytes()):
            results.append(recognizer.Result())
        results.append(recognizer.FinalResult())
        words = [word for result in results for word in json.loads(result)["text"].split()]
        errors += kaldialign.edit_distance(data.transcripts[key].split(), words)["total"]
    return errors


if __name__ == "__main__":
    vosk.SetLogLevel(-1)
    print(count_errors(*sys.argv[1:]))
