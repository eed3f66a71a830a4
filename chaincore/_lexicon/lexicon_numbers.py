"""Tells the probabilities in a lexicon file from phones that are written as numbers."""

import re

from chaincore._lexicon.lexicon_line import Line, fields_of, place_of

_DECIMAL = re.compile(r"[-+]?([0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?|[0-9]+\.?[eE][-+][0-9]+|[01]\.)")
_INTEGER = re.compile(r"[0-9]+")
_MOST_NUMBERS = 4  # a probability, and three about the silence around the word


def is_probability(field: str) -> bool:
    return bool(_DECIMAL.fullmatch(field)) and 0 <= float(field.replace(",", ".")) <= 1


def may_be_probability(field: str) -> bool:
    return field == "1" or bool(_DECIMAL.fullmatch(field))


def _is_number(field: str) -> bool:
    return bool(_INTEGER.fullmatch(field) or _DECIMAL.fullmatch(field))


def take_probabilities(lines: list[Line], doubts: list[str]) -> None:
    """A number with a point is never a first phone. An integer may be, as in X-SAMPA."""
    decimal = [line for line in lines if line.fields and _DECIMAL.fullmatch(line.fields[0])]
    whole = [line for line in lines if len(line.fields) > 1 and _INTEGER.fullmatch(line.fields[0])]
    ones = [line for line in whole if line.fields[0] == "1"]
    if len(decimal) + len(whole) < len(lines):
        weighted = decimal + _ones_that_are_probabilities(lines, ones, bool(decimal), doubts)
    elif decimal or len(ones) == len(lines):
        weighted = lines
        if lines and all(map(_INTEGER.fullmatch, fields_of(lines))):
            raise lines[0].error(
                "every word is followed by 1, which may be a probability or a phone's id; "
                "write probabilities as 1.0, or give the lexicon as a mapping"
            )
    else:
        weighted = []
        if not any(map(_INTEGER.fullmatch, fields_of(lines, start=1))):
            doubts.append(
                f"{place_of(lines)}: the number after each word is read as a phone; "
                "if it is a count, remove it or make it a probability"
            )
    for line in weighted:
        written = line.take(_count_numbers(line.fields))[0]
        if "," in written:
            raise line.error(f"write the probability {written} with a decimal point")
        line.probability = float(written)
    _check_numbers(lines)


def _ones_that_are_probabilities(
    lines: list[Line], ones: list[Line], has_decimals: bool, doubts: list[str]
) -> list[Line]:
    """`ones` have a 1 after the word, in a file where some lines have no probability."""
    # A column of its own, or the first of several numbers, is no phone.
    certain = {
        line.number
        for line in ones
        if _DECIMAL.fullmatch(line.fields[1]) or ("\t" in line.gaps[1] and " " in line.gaps[2:])
    }
    unsure = [line for line in ones if line.number not in certain]
    if not unsure:
        return ones
    is_phone = any(
        "1" in line.fields[_count_numbers(line.fields) :] or line.fields == ["1"] for line in lines
    )
    if has_decimals or certain or 2 * len(ones) > len(lines):
        if is_phone:
            raise unsure[0].error(
                "1 may be a probability or a phone, since the file has both; "
                "give every line a probability"
            )
        return ones
    if not is_phone:
        doubts.append(
            f"{place_of(ones)}: the 1 after the word is read as a phone, since most lines have no "
            "probability; if it is one, write it as 1.0"
        )
    return []


def _count_numbers(fields: list[str]) -> int:
    """How many fields are not phones, if the first is a probability."""
    if len(fields) > _MOST_NUMBERS and all(map(_is_number, fields[1:_MOST_NUMBERS])):
        silence = fields[1:_MOST_NUMBERS]
        if any(map(_DECIMAL.fullmatch, silence)):
            return _MOST_NUMBERS
    count = 1
    while count < min(len(fields), _MOST_NUMBERS) and _DECIMAL.fullmatch(fields[count]):
        count += 1
    return count


def _check_numbers(lines: list[Line]) -> None:
    """Where there are probabilities, a number that is left among the phones is a damaged one."""
    has_probabilities = any(line.probability is not None for line in lines)
    for line in lines if has_probabilities else ():
        for field in line.fields if line.probability is None else line.fields[:1]:
            if _DECIMAL.fullmatch(field) or field == "NaN":
                raise line.error(f"expected a phone of {line.word!r}, but found {field}")
