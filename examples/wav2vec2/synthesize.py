"""Make a Kaldi data folder of synthetic speech, to try the example without a corpus."""

import random
import subprocess
from pathlib import Path

import click

ACCENTS = ("en-us", "en-gb", "en-gb-x-rp", "en-gb-scotland", "en-029")
VARIANTS = ("m1", "m2", "m3", "m4", "f1", "f2", "f3", "f4")


@click.command(help=__doc__ + " SENTENCES has one on each line. This needs espeak-ng.")
@click.argument("sentences", type=click.File(encoding="utf-8"))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", default=0, show_default=True, help="Chooses voices, speeds and pitches.")
def main(sentences, folder: Path, seed: int) -> None:
    if folder.exists():
        raise click.ClickException(f"{folder} exists; name a new folder")
    rng = random.Random(seed)
    (folder / "wav").mkdir(parents=True)
    text, recordings = [], []
    for number, sentence in enumerate(filter(None, map(str.strip, sentences))):
        key = f"{folder.name}-{number:05}"
        path = (folder / "wav" / f"{key}.wav").resolve()
        voice = f"{rng.choice(ACCENTS)}+{rng.choice(VARIANTS)}"
        manner = ["-v", voice, "-s", str(rng.randint(150, 200)), "-p", str(rng.randint(30, 70))]
        # espeak-ng spells out some words that are in capitals.
        spoken = sentence.lower().encode()
        subprocess.run(["espeak-ng", *manner, "-w", path, "--stdin"], input=spoken, check=True)
        text.append(f"{key} {sentence}\n")
        recordings.append(f"{key} {path}\n")
    (folder / "text").write_text("".join(text), "utf-8")
    (folder / "wav.scp").write_text("".join(recordings), "utf-8")


if __name__ == "__main__":
    main()
