"""Speech from eSpeak NG, with the time at which each word starts."""

import ctypes
import ctypes.util
from typing import NamedTuple

import click
import numpy as np

_SYNCHRONOUS, _WITH_PHONEME_EVENTS = 2, 1
_END_OF_LIST, _WORD, _PHONEME = 0, 1, 7
_RATE, _UTF8 = 1, 1
_WORDS_A_MINUTE = 160
_AUDIBLE = 100  # of 32,768


class Speech(NamedTuple):
    samples: np.ndarray  # float32
    sample_rate: int
    words: list[str]
    starts: np.ndarray  # seconds; NaN where the synthesiser does not tell


class _Event(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("message", ctypes.c_uint),
        ("text_position", ctypes.c_int),  # from 1
        ("length", ctypes.c_int),
        ("milliseconds", ctypes.c_int),
        ("sample", ctypes.c_int),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


class Synthesiser:
    def __init__(self, voice: str) -> None:
        if not (path := ctypes.util.find_library("espeak-ng")):
            raise click.ClickException("this needs eSpeak NG: apt install espeak-ng")
        self._library = ctypes.CDLL(path)
        self._rate = self._library.espeak_Initialize(_SYNCHRONOUS, 0, None, _WITH_PHONEME_EVENTS)
        self._library.espeak_SetVoiceByName(voice.encode())
        self._library.espeak_SetParameter(_RATE, _WORDS_A_MINUTE, 0)

    def fluent(self, sentences: list[list[str]]) -> Speech:
        """Whole sentences. A word starts where the synthesiser reports its first phoneme."""
        pieces, starts, offset = [], [], 0
        for words in sentences:
            samples, times = self._say(" ".join(words).lower() + ".")
            positions = np.cumsum([1, *(len(word) + 1 for word in words[:-1])])
            starts += [offset / self._rate + times.get(each, np.nan) for each in positions]
            pieces += [samples, self._pause(0.3)]
            offset += len(pieces[-2]) + len(pieces[-1])
        return self._speech(pieces, sentences, starts)

    def joined(self, sentences: list[list[str]]) -> Speech:
        """Words said alone, cut to where they can be heard, and joined with 50 ms between."""
        pieces, starts, offset = [], [], 0
        for words in sentences:
            for place, word in enumerate(words):
                samples, _ = self._say(word.lower())
                heard = np.flatnonzero(np.abs(samples) > _AUDIBLE)
                pieces += [self._pause(0.05 if place else 0.3), samples[heard[0] : heard[-1] + 1]]
                starts.append((offset + len(pieces[-2])) / self._rate)
                offset += len(pieces[-2]) + len(pieces[-1])
        return self._speech([*pieces, self._pause(0.3)], sentences, starts)

    def _pause(self, seconds: float) -> np.ndarray:
        return np.zeros(round(seconds * self._rate), np.int16)

    def _speech(
        self, pieces: list[np.ndarray], sentences: list[list[str]], starts: list[float]
    ) -> Speech:
        samples = np.concatenate(pieces).astype(np.float32) / 32768
        words = [word for words in sentences for word in words]
        return Speech(samples, self._rate, words, np.array(starts))

    def _say(self, text: str) -> tuple[np.ndarray, dict[int, float]]:
        """The samples, and {a word's position in the text: its start}."""
        pieces, times, waiting = [], {}, []

        @ctypes.CFUNCTYPE(
            ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(_Event)
        )
        def receive(samples, count, events):
            if count > 0:
                pieces.append(np.ctypeslib.as_array(samples, (count,)).copy())
            for event in events:
                if event.type == _END_OF_LIST:
                    break
                if event.type == _WORD:
                    waiting[:] = [event.text_position]
                elif event.type == _PHONEME and waiting and not event.name.startswith(b"_"):
                    times.setdefault(waiting.pop(), event.milliseconds / 1000)
            return 0

        self._library.espeak_SetSynthCallback(receive)
        data = text.encode()
        self._library.espeak_Synth(data, ctypes.c_size_t(len(data) + 1), 0, 1, 0, _UTF8, None, None)
        return np.concatenate(pieces), times
